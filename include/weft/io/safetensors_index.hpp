// Reads a model.safetensors.index.json, whose "weight_map" says which shard holds each entry.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "weft/io/safetensors_parser.hpp"

namespace weft::detail {

inline constexpr int max_index_depth = 32;
inline constexpr std::size_t max_shard_name = 1024;

/// The shard of each entry, as a relative path in normal form.
using ShardIndex = std::map<std::string, std::string, std::less<>>;

/// Receives the events of nlohmann's parser. It keeps the weight map, and passes over the rest.
class ShardIndexEvents {
 public:
  /// Messages call the file `name`.
  ShardIndexEvents(std::string_view json, std::string_view name) : name_(name) {
    if (json.size() > max_safetensors_header) refuse_with("an index has at most ", max_safetensors_header, " bytes");
    // The parser would stop at a null.
    if (!starts_as_json_object(json) || json.find('\0') != json.npos) refuse_with("it is not a JSON object");
    if (const auto excess = json_excess(json)) refuse_with("it has ", *excess);
  }

  ShardIndex finish() && {
    if (!has_weight_map_)
      refuse_with("it is JSON with no 'weight_map'. Give a .safetensors file, or the .index.json of several");
    return std::move(index_);
  }

  bool start_object(std::size_t /*size*/) {
    if (depth_ > 1) other_value();
    return descend();
  }
  bool start_array(std::size_t /*size*/) { return other_value() && descend(); }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return --depth_ >= 0; }

  bool key(std::string& name) {
    if (depth_ == 1) in_weight_map_ = name == "weight_map";
    if (!in_weight_map_) return true;
    if (depth_ == 1 ? std::exchange(has_weight_map_, true) : index_.contains(name))
      refuse_with("it has the key '", name, "' twice");
    entry_ = std::move(name);
    return true;
  }

  bool string(std::string& value) {
    if (!in_weight_map_ || depth_ == 1) return other_value();
    return index_.emplace(entry_, checked_shard(value)).second;
  }

  bool null() const { return other_value(); }
  bool boolean(bool /*value*/) const { return other_value(); }
  bool number_unsigned(std::uint64_t /*number*/) const { return other_value(); }
  bool number_integer(std::int64_t /*number*/) const { return other_value(); }
  bool number_float(double /*number*/, const std::string& /*digits*/) const { return other_value(); }
  bool binary(const auto& /*bytes*/) const { return other_value(); }
  bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& /*error*/) const {
    refuse_with("it is not valid JSON in UTF-8, at byte ", position);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    fail(cannot_read(name_, cause...));
  }

  bool descend() {
    if (++depth_ > max_index_depth) refuse_with("it nests more than ", max_index_depth, " levels");
    return true;
  }

  bool other_value() const {
    if (in_weight_map_) refuse_with("its 'weight_map' must be an object that gives a file name for each entry");
    return true;
  }

  /// Throws unless `shard` names a file within the index's folder. Symbolic links are not followed for this check: in
  /// Hugging Face's cache every shard is a link to another folder.
  std::string checked_shard(const std::string& shard) const {
    const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' '; };
    if (!shard.empty() && shard.size() <= max_shard_name && std::none_of(shard.begin(), shard.end(), is_control)) {
      const std::filesystem::path path(shard);
      if (path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end())
        return path.lexically_normal().string();
    }
    refuse_with("it puts '", entry_, "' in '", shard, "', which does not name a file within its folder");
  }

  std::string_view name_;
  ShardIndex index_;
  std::string entry_;
  int depth_ = 0;
  bool in_weight_map_ = false;
  bool has_weight_map_ = false;
};

/// A template, so that only a program that reads such a file compiles the parser.
template <class Json = nlohmann::json>
ShardIndex parse_shard_index(std::span<const std::byte> file, std::string_view name) {
  const std::string_view json = as_characters(file);
  ShardIndexEvents events(json, name);
  parse_json<Json>(json, events);
  return std::move(events).finish();
}

}  // namespace weft::detail
