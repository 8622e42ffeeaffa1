// Lays out a safetensors file, and writes it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "weft/io/leaves.hpp"
#include "weft/io/mapping.hpp"
#include "weft/io/output_file.hpp"
#include "weft/io/safetensors_parser.hpp"

namespace weft::detail {

/// Renames and lays out each source as its rule says the file has it.
inline void apply_mapping(std::vector<Source>& sources, const io::Mapping& rules, const std::string& context) {
  Mapper mapper(rules, context);
  for (Source& source : sources) {
    const io::Rule rule = mapper.resolve(source.path, source.shape);
    if (!rule.file_shape.empty())
      source.shape = Stored(encoding_of(source.type), Mapper::file_shape(rule), nullptr).permuted(rule.permute).shape();
    if (!rule.permute.empty() && std::ssize(rule.permute) != source.shape.rank) {
      fail(context, ": ", source.path, " is ", describe(source.type, source.shape), ", but its rule permutes ",
           rule.permute.size(), " axes");
    }
    source.axes.resize(rule.permute.size());
    for (int axis = 0; axis < std::ssize(rule.permute); ++axis) source.axes[rule.permute[axis]] = axis;
    source.path = rule.from[0];
  }
  mapper.require_all_used();
}

/// Puts wider types first, which aligns every entry, and then goes by name.
inline void order_entries(std::vector<Source>& sources) {
  std::sort(sources.begin(), sources.end(), [](const Source& a, const Source& b) {
    return size_of(a.type) != size_of(b.type) ? size_of(a.type) > size_of(b.type) : a.path < b.path;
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

/// All that precedes the elements. It refuses what `parse_safetensors` would, in messages that start with `context`.
template <class Json = nlohmann::json>
std::string safetensors_header(const std::vector<Source>& sources, const io::Metadata& metadata,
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
  for (const Source& source : sources) {
    if (!names.insert(source.path).second) fail(context, ": two entries would have the name '", source.path, "'");
    std::string shape = to_string(source.saved_shape());
    std::erase(shape, ' ');
    const Index begin = std::exchange(offset, offset + bytes_of(source.type, source.shape));
    separate(json) += text(json_string(source.path), R"(:{"dtype":")", encoding_of(source.type)->name, R"(","shape":)",
                           shape, R"(,"data_offsets":[)", begin, ",", offset, "]}");
  }
  json += '}';
  json.resize(round_up(std::ssize(json), 8), ' ');

  if (json.size() > max_safetensors_header || sources.size() + metadata.size() > max_safetensors_names)
    fail(context, ": a header has at most ", max_safetensors_header, " bytes and ", max_safetensors_names, " names");
  if (!Json::accept(json.c_str(), json.c_str() + json.size())) fail(context, ": a name or the metadata is not UTF-8");
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{json.size()});
  return json.insert(0, length.data(), length.size());
}

template <class = void>
void write_safetensors(const std::filesystem::path& path, std::vector<Source> sources, const io::Metadata& metadata,
                       const io::Mapping& rules) {
  const std::string context = text("cannot write ", path.string());
  apply_mapping(sources, rules, context);
  order_entries(sources);
  const std::string header = safetensors_header(sources, metadata, context);
  write_atomically(path, [&](OutputFile& file) {
    file.write(header);
    for (const Source& source : sources)
      source.stream(source.type, [&](std::span<const std::byte> piece) { file.write(piece); });
  });
}

}  // namespace weft::detail
