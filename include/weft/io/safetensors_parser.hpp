// Reads the header of a safetensors file: a length, then JSON that says where each array is.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "weft/io/convert.hpp"
#include "weft/io/file_kind.hpp"
#include "weft/io/json.hpp"

namespace weft {
namespace io {

using Metadata = std::map<std::string, std::string, std::less<>>;

}  // namespace io

namespace detail {

inline constexpr std::uint64_t max_safetensors_header = 100'000'000;
inline constexpr std::string_view metadata_key = "__metadata__";

/// A parsed header. It borrows the bytes of the file.
struct SafetensorsContents {
  std::span<const std::byte> header;  ///< With its length.
  Catalog entries;
  io::Metadata metadata;
};

/// Receives the events of nlohmann's parser. It refuses each that the format does not have at that place, so nothing
/// nests deeper than an entry's shape.
class SafetensorsEvents {
 public:
  /// Messages call the file `name`.
  SafetensorsEvents(std::span<const std::byte> file, std::string_view name) : name_(name) {
    if (!starts_as_safetensors(as_characters(file))) {
      if (const std::optional<FileKind> kind = kind_of_file(file)) refuse_with(kind->in_place_of("a safetensors file"));
    }
    std::uint64_t length = 0;
    if (file.size() < sizeof length) refuse_with("it has only ", file.size(), " bytes");
    length = load_unaligned<std::uint64_t>(file.data());
    if (length > max_safetensors_header)
      refuse_with("it is not a safetensors file, or its header is past the limit of ", max_safetensors_header,
                  " bytes");
    if (length > file.size() - sizeof length) refuse_with("it ends within its header of ", length, " bytes");
    contents_.header = file.first(sizeof length + length);
    data_ = file.subspan(contents_.header.size());
    json_ = {reinterpret_cast<const char*>(file.data()) + sizeof length, length};
    // The parser would skip a byte-order mark, and stop at a null.
    if (!json_.starts_with('{') || json_.find('\0') != std::string_view::npos) refuse_with("its header is not JSON");
    if (const auto excess = json_excess(json_)) refuse_with("its header has ", *excess);
  }

  std::string_view json() const { return json_; }

  SafetensorsContents finish() && {
    std::sort(ranges_.begin(), ranges_.end());
    Index covered = 0;
    for (const auto& [begin, end, name] : ranges_) {
      if (begin != covered) refuse_with("'", name, begin < covered ? "' overlaps another entry" : "' follows a gap");
      covered = end;
    }
    if (covered != std::ssize(data_)) refuse_with(std::ssize(data_) - covered, " bytes follow its last entry");
    return std::move(contents_);
  }

  bool start_object(std::size_t /*size*/) {
    if (place_ == Place::outside) return enter(Place::names);
    require(place_ == Place::names, "an object");
    entry_ = {};
    return enter(key_ == metadata_key ? Place::metadata : Place::entry);
  }

  bool end_object() {
    if (place_ == Place::entry) add_entry();
    return enter(place_ == Place::names ? Place::outside : Place::names);
  }

  bool key(std::string& name) {
    const bool repeated = place_ == Place::metadata ? contents_.metadata.contains(name)
                          : place_ == Place::entry  ? !entry_.fields.insert(name).second
                          : name == metadata_key    ? std::exchange(has_metadata_, true)
                                                    : contents_.entries.contains(name);
    if (repeated) refuse_with("its header has the key '", name, "' twice");
    (place_ == Place::names ? key_ : field_) = std::move(name);
    return true;
  }

  bool string(std::string& value) {
    if (place_ == Place::metadata) return contents_.metadata.emplace(field_, std::move(value)).second;
    require(place_ == Place::entry && field_ == "dtype", "a string");
    entry_.encoding = find_encoding(&Encoding::name, value);
    if (entry_.encoding == nullptr) entry_.encoding = &unknown_elements;
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    require(place_ == Place::entry && (field_ == "shape" || field_ == "data_offsets"), "a list");
    return enter(Place::list);
  }
  bool end_array() { return enter(Place::entry); }

  bool number_unsigned(std::uint64_t number) {
    require(place_ == Place::list && std::in_range<Index>(number), "a number");
    Shape& list = field_ == "shape" ? entry_.shape : entry_.offsets;
    if (list.rank < max_rank) {
      list = list.then(static_cast<Index>(number));
    } else if (field_ == "shape") {
      fold_axis(static_cast<Index>(number));
    }
    return true;
  }

  bool null() const { return require(place_ == Place::names && key_ == metadata_key, "null"); }
  bool boolean(bool /*value*/) const { return require(false, "true or false"); }
  bool number_integer(std::int64_t /*number*/) const { return require(false, "a negative number"); }
  bool number_float(double /*number*/, const std::string& /*digits*/) const { return require(false, "a float"); }
  bool binary(const auto& /*bytes*/) const { return require(false, "binary data"); }
  bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& /*error*/) const {
    refuse_with("its header is not valid JSON in UTF-8, at byte ", position);
  }

 private:
  enum class Place { outside, names, metadata, entry, list };

  struct Entry {
    std::set<std::string> fields;
    const Encoding* encoding = nullptr;
    Shape shape;
    Shape offsets;
    bool folded = false;  ///< The file has more axes than `shape` can hold.
  };

  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    fail(cannot_read(name_, cause...));
  }

  bool require(bool allowed, std::string_view what) const {
    if (allowed) return true;
    const bool in_field = place_ != Place::names;
    refuse_with("'", key_, "' cannot have ", what, in_field ? " in its " : "", in_field ? field_ : "");
  }

  bool enter(Place place) {
    place_ = place;
    return true;
  }

  /// An entry that no `Array` could describe is listed as its bytes, under a type that says why.
  void add_entry() {
    const auto& [fields, encoding, shape, offsets, folded] = entry_;
    if (fields.size() != 3 || offsets.rank != 2)
      refuse_with("'", key_, "' needs a dtype, a shape and two data_offsets");
    const Index bytes = offsets[1] - offsets[0];
    if (bytes < 0 || (encoding != &unknown_elements && checked_bytes(*encoding, shape) != bytes)) {
      refuse_with("'", key_, "' is ", encoding->label, to_string(shape), folded ? " with its last axes merged" : "",
                  ", which does not fit its data_offsets ", to_string(offsets));
    }
    if (offsets[1] > std::ssize(data_))
      refuse_with("it is cut short: '", key_, "' ends at byte ", offsets[1], " of data that has ", data_.size());
    const Encoding* const listed = folded ? &too_many_axes : encoding;
    const Stored stored(listed, listed->fault.empty() ? shape : Shape{1, {bytes}}, data_.data() + offsets[0]);
    ranges_.emplace_back(offsets[0], offsets[1], contents_.entries.emplace(key_, stored).first->first);
  }

  /// Merges one more axis into the last, which keeps the number of elements.
  void fold_axis(Index extent) {
    Index& last = entry_.shape.dims[max_rank - 1];
    if (extent > 0 && last > std::numeric_limits<Index>::max() / extent) refuse_with("'", key_, "' is too large");
    last *= extent;
    entry_.folded = true;
  }

  std::string_view name_;
  std::string_view json_;
  std::span<const std::byte> data_;
  SafetensorsContents contents_;
  std::vector<std::tuple<Index, Index, std::string_view>> ranges_;
  Place place_ = Place::outside;
  bool has_metadata_ = false;
  std::string key_;    ///< The latest at the top level.
  std::string field_;  ///< The latest below it.
  Entry entry_;
};

/// A template, so that only a program that reads such a file compiles the parser.
template <class Json = nlohmann::json>
SafetensorsContents parse_safetensors(std::span<const std::byte> file, std::string_view name) {
  SafetensorsEvents events(file, name);
  parse_json<Json>(events.json(), events);
  return std::move(events).finish();
}

}  // namespace detail
}  // namespace weft
