// Lays out a safetensors file, and writes it.
#pragma once

#include <algorithm>
#include <bit>
#include <set>
#include <string>
#include <vector>

#include "weft/io/output_file.hpp"
#include "weft/io/safetensors_parser.hpp"
#include "weft/io/saving.hpp"
#include "weft/io/utf8.hpp"

namespace weft::detail {

/// Sorts by the width of the element type, widest first, which aligns every entry; and then by name.
inline void order_entries(std::vector<const LeafRef*>& entries) {
  std::sort(entries.begin(), entries.end(), [](const LeafRef* a, const LeafRef* b) {
    return size_of(a->type) != size_of(b->type) ? size_of(a->type) > size_of(b->type) : a->path < b->path;
  });
}

inline std::string json_string(std::string_view characters) {
  std::string quoted = "\"";
  for (const char c : characters) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20) {
      quoted += {'\\', 'u', '0', '0', "01"[code / 16], "0123456789abcdef"[code % 16]};
    } else {
      quoted.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
    }
  }
  return quoted += '"';
}

/// The bytes that precede the elements of the `entries`. Throws, with a message that starts with `context`, if
/// `parse_safetensors` would refuse them.
inline std::string safetensors_header(const std::vector<const LeafRef*>& entries, const io::Metadata& metadata,
                                      std::string_view context) {
  const auto separate = [](std::string& json) -> std::string& { return json.ends_with('{') ? json : json += ','; };
  std::string json = "{";
  if (!metadata.empty()) {
    json += text(json_string(metadata_key), ":{");
    for (const auto& [key, value] : metadata) separate(json) += text(json_string(key), ":", json_string(value));
    json += '}';
  }
  std::set<std::string_view> names = {metadata_key};
  Index offset = 0;
  for (const LeafRef* leaf : entries) {
    if (!names.insert(leaf->path).second) fail(context, ": two entries would have the name '", leaf->path, "'");
    std::string shape = to_string(leaf->local_shape());
    std::erase(shape, ' ');
    const Index begin = std::exchange(offset, offset + bytes_of(leaf->type, leaf->local_shape()));
    separate(json) += text(json_string(leaf->path), R"(:{"dtype":")", encoding_of(leaf->type)->name, R"(","shape":)",
                           shape, R"(,"data_offsets":[)", begin, ",", offset, "]}");
  }
  json += '}';
  json.resize(round_up(std::ssize(json), 8), ' ');

  if (json.size() > max_safetensors_header || entries.size() + metadata.size() > max_safetensors_names)
    fail(context, ": a header has at most ", max_safetensors_header, " bytes and ", max_safetensors_names, " names");
  if (!is_utf8(json)) fail(context, ": a name or the metadata is not UTF-8");
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{json.size()});
  return json.insert(0, length.data(), length.size());
}

inline void write_safetensors(const std::filesystem::path& path, SaveSources sources, const io::Metadata& metadata,
                              const io::Mapping& rules) {
  const std::string context = text("cannot write ", path.string());
  const SavePlan plan(std::move(sources), rules, context);
  std::vector<const LeafRef*> entries;
  for (const LeafRef& entry : plan.entries()) entries.push_back(&entry);
  order_entries(entries);
  const std::string header = safetensors_header(entries, metadata, context);
  write_atomically(path, [&](OutputFile& file) {
    file.write(header);
    for (const LeafRef* entry : entries)
      plan.stream(*entry, [&](std::span<const std::byte> piece) { file.write(piece); });
  });
}

}  // namespace weft::detail
