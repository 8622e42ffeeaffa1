// The arrays of a .npz file, which is a zip archive of .npy files.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "weft/io/array_file.hpp"
#include "weft/io/inflate.hpp"
#include "weft/io/npy_header.hpp"

namespace weft::detail {

/// It borrows the bytes of the file.
class NpzArchive {
 public:
  /// Messages call the file `name`.
  NpzArchive(std::span<const std::byte> file, std::string name) : name_(std::move(name)) {
    constexpr std::string_view extension = ".npy";
    const std::optional<FileKind> kind = kind_of_file(file);
    if (kind && kind->format != FileKind::zip) fail(cannot_read(name_, kind->in_place_of("a .npz file")));
    for (const ZipMember& member : ZipParser(file, name_).parse()) {
      std::string_view key = member.name;
      if (key.ends_with('/')) continue;  // A folder.
      if (key.ends_with(extension)) key.remove_suffix(extension.size());
      if (!members_.emplace(key, member).second) fail(cannot_read(name_, "it has the entry '", key, "' twice"));
    }
  }

  /// The type and shape of each entry, without its elements. Only the headers are inflated.
  Catalog list() const {
    Catalog entries;
    for (const auto& [key, member] : members_) entries.emplace(key, describe_member(member));
    return entries;
  }

  /// The elements of an entry that `list` found readable, once its size and its checksum have been verified.
  Unpacked unpack(std::string_view key) const {
    const ZipMember& member = members_.find(key)->second;
    std::span<const std::byte> bytes = member.packed;
    std::shared_ptr<std::byte[]> inflated;
    if (member.deflated) {
      // Left uninitialized, so that memory is touched only as far as the stream really goes.
      inflated.reset(new (std::nothrow) std::byte[member.size]);
      if (!inflated) fail(cannot_read(name_, "there is no memory for the ", member.size, " bytes of '", key, "'"));
      Inflater inflater(member, name_);
      inflater.read({inflated.get(), member.size});
      inflater.require_end();
      bytes = {inflated.get(), member.size};
    }
    if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != member.crc)
      fail(cannot_read(name_, "'", member.name, "' fails its checksum. Copy or download the file again"));
    return {parse_npy(bytes, name_of_member(member)), inflated};
  }

 private:
  std::string name_of_member(const ZipMember& member) const { return text("'", excerpt(member.name), "' in ", name_); }

  Stored describe_member(const ZipMember& member) const {
    const std::string name = name_of_member(member);
    std::span<const std::byte> start = member.packed;
    std::vector<std::byte> inflated;
    if (member.deflated) {
      Inflater inflater(member, name_);
      const auto inflate_up_to = [&](std::uint64_t bytes) {
        const std::size_t known = inflated.size();
        inflated.resize(std::max(known, std::min(bytes, member.size)));
        inflater.read(std::span(inflated).subspan(known));
      };
      inflate_up_to(max_npy_prefix);
      if (as_characters(inflated).starts_with(npy_magic)) inflate_up_to(NpyParser(inflated, name).header_bytes());
      start = inflated;
    }
    if (!member.name.ends_with(".npy") && !as_characters(start).starts_with(npy_magic))
      return {&not_an_array, {}, nullptr};
    try {
      return NpyParser(start, name).parse_header(member.size).array(nullptr);
    } catch (const UnreadableArray& error) {
      return {error.stand_in, {}, nullptr};
    }
  }

  std::string name_;
  std::map<std::string_view, ZipMember> members_;
};

}  // namespace weft::detail
