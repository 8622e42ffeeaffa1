// Properties of the .npy and safetensors readers. They parse from memory, where a sanitizer sees the file's end.
#pragma once

#include <string>
#include <vector>
#include <weft/checkpoint/shard_reader.hpp>
#include <weft/io.hpp>

#include "io/properties/property.hpp"

namespace test::properties {

/// Its elements lie in the file, and convert alike in one piece and in two.
inline void check_array(const weft::detail::Stored& stored, Bytes file) {
  using namespace weft;
  const Bytes elements = stored.bytes();
  require(elements.data() >= file.data() && elements.data() + elements.size() <= file.data() + file.size(),
          "an array lies in its file");
  const Index count = stored.size();
  for (const DType type : {DType::boolean, DType::i8, DType::u64, DType::f16, DType::bf16, DType::f64}) {
    if (detail::conversion_fault(stored, 0, count, type)) continue;
    std::vector<std::byte> whole(detail::bytes_of(type, stored.shape()));
    std::vector<std::byte> parts(whole.size());
    const Index split = count / 3;
    detail::convert_into(stored, 0, count, type, whole.data());
    detail::convert_into(stored, 0, split, type, parts.data());
    detail::convert_into(stored, split, count - split, type, parts.data() + split * size_of(type));
    require(whole == parts, "a range has the elements of the whole");
  }
}

inline bool npy(Bytes file) {
  return accepts("some.npy", [&] { check_array(weft::detail::parse_npy(file, "some.npy"), file); });
}

/// The entries also fill the file, and it is safe to open as a shard of a checkpoint.
inline bool safetensors(Bytes file) {
  const std::string name = "some.safetensors";
  weft::detail::SafetensorsContents contents;
  if (!accepts(name, [&] { contents = weft::detail::parse_safetensors(file, name); })) return false;
  std::size_t covered = contents.header.size();
  for (const auto& [path, stored] : contents.entries) {
    check_array(stored, file);
    covered += stored.bytes().size();
  }
  require(covered == file.size(), "the entries fill their file");
  accepts(name, [&] { weft::detail::Shard(file, name).label(); });
  return true;
}

}  // namespace test::properties
