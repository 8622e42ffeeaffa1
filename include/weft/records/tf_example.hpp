// `tf.train.Example`: named lists of byte strings, floats or integers, as a protocol buffer.
#pragma once

#include <cstdint>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "weft/io/messages.hpp"

namespace weft::io {

struct TfExample {
  /// A feature that has no kind counts as an empty list of any.
  using Feature = std::variant<std::monostate, std::vector<std::string>, std::vector<float>, std::vector<std::int64_t>>;

  std::map<std::string, Feature, std::less<>> features;

  static TfExample parse(std::string_view record) {
    TfExample example;
    try {
      for (protozero::pbf_reader whole(record.data(), record.size()); whole.next(example_features, delimited);) {
        for (protozero::pbf_reader all = whole.get_message(); all.next(features_entry, delimited);)
          example.add_entry(all.get_message());
      }
    } catch (const protozero::exception& error) {
      detail::fail("it is not a tf.Example: ", error.what());
    }
    return example;
  }

  std::string serialized() const {
    std::string all;
    for (const auto& [name, feature] : features) {
      std::string entry;
      protozero::pbf_writer fields(entry);
      fields.add_string(entry_key, name);
      fields.add_message(entry_value, serialized(feature));
      protozero::pbf_writer(all).add_message(features_entry, entry);
    }
    return message_of(example_features, all);
  }

  /// The values of a feature, where `T` is `std::string`, `float` or `std::int64_t`. It throws if there is no such one.
  template <class T>
  const std::vector<T>& list(std::string_view name) const {
    static const std::vector<T> none;
    const auto found = features.find(name);
    if (found == features.end()) detail::fail("it has no feature '", name, "'. It has: ", names());
    if (found->second.index() == 0) return none;
    if (const auto* const values = std::get_if<std::vector<T>>(&found->second)) return *values;
    detail::fail("its feature '", name, "' holds ", kind_of(found->second), ", not ", kind_of(Feature(none)));
  }

  /// The same for a feature of one value.
  template <class T>
  const T& one(std::string_view name) const {
    const std::vector<T>& values = list<T>(name);
    if (values.size() != 1) detail::fail("its feature '", name, "' has ", values.size(), " values, not one");
    return values[0];
  }

  /// For a pipeline's cache.
  Index owned_bytes() const { return std::ssize(serialized()) + std::ssize(features) * 160; }

 private:
  // The numbers of the fields in example.proto and feature.proto. That of each kind of list is its index in `Feature`.
  static constexpr protozero::pbf_tag_type example_features = 1;
  static constexpr protozero::pbf_tag_type features_entry = 1;
  static constexpr protozero::pbf_tag_type entry_key = 1;
  static constexpr protozero::pbf_tag_type entry_value = 2;
  static constexpr protozero::pbf_tag_type list_value = 1;
  static constexpr auto delimited = protozero::pbf_wire_type::length_delimited;

  static std::string_view kind_of(const Feature& feature) {
    return feature.index() == 1 ? "bytes" : feature.index() == 2 ? "floats" : "integers";
  }

  std::string names() const {
    std::string all;
    for (const auto& [name, feature] : features) detail::append(all, all.empty() ? "" : ", ", name);
    return all.empty() ? "none" : detail::excerpt(all);
  }

  /// Of two entries with one name, the later counts.
  void add_entry(protozero::pbf_reader entry) {
    std::string name;
    Feature feature;
    while (entry.next()) {
      if (entry.tag_and_type() == protozero::tag_and_type(entry_key, delimited)) {
        name = entry.get_string();
      } else if (entry.tag_and_type() == protozero::tag_and_type(entry_value, delimited)) {
        merge(entry.get_message(), feature);
      } else {
        entry.skip();
      }
    }
    features.insert_or_assign(std::move(name), std::move(feature));
  }

  static void merge(protozero::pbf_reader lists, Feature& feature) {
    while (lists.next()) {
      if (lists.wire_type() != delimited || lists.tag() > 3) {
        lists.skip();
        continue;
      }
      const auto kind = lists.tag();
      const protozero::pbf_reader list = lists.get_message();
      kind == 1   ? append<std::string>(list, feature)
      : kind == 2 ? append<float>(list, feature)
                  : append<std::int64_t>(list, feature);
    }
  }

  /// Numbers may be packed or not.
  template <class T>
  static void append(protozero::pbf_reader list, Feature& feature) {
    if (!std::holds_alternative<std::vector<T>>(feature)) feature = std::vector<T>();
    auto& values = std::get<std::vector<T>>(feature);
    while (list.next(list_value)) {
      if constexpr (std::is_same_v<T, std::string>) {
        list.wire_type() == delimited ? values.push_back(list.get_string()) : list.skip();
      } else if constexpr (std::is_same_v<T, float>) {
        if (list.wire_type() != delimited) {
          list.wire_type() == protozero::pbf_wire_type::fixed32 ? values.push_back(list.get_float()) : list.skip();
          continue;
        }
        for (const float value : list.get_packed_float()) values.push_back(value);
      } else {
        if (list.wire_type() != delimited) {
          list.wire_type() == protozero::pbf_wire_type::varint ? values.push_back(list.get_int64()) : list.skip();
          continue;
        }
        for (const std::int64_t value : list.get_packed_int64()) values.push_back(value);
      }
    }
  }

  static std::string message_of(protozero::pbf_tag_type field, const std::string& content) {
    std::string message;
    protozero::pbf_writer(message).add_message(field, content);
    return message;
  }

  static std::string serialized(const Feature& feature) {
    std::string list;
    protozero::pbf_writer values(list);
    if (const auto* const strings = std::get_if<1>(&feature)) {
      for (const std::string& value : *strings) values.add_bytes(list_value, value);
    } else if (const auto* const floats = std::get_if<2>(&feature)) {
      values.add_packed_float(list_value, floats->begin(), floats->end());
    } else if (const auto* const integers = std::get_if<3>(&feature)) {
      values.add_packed_int64(list_value, integers->begin(), integers->end());
    } else {
      return "";
    }
    return message_of(static_cast<protozero::pbf_tag_type>(feature.index()), list);
  }
};

}  // namespace weft::io
