// Copies a plain struct to a `Setting` and back. No other part of configuration knows the user's types.
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/config/setting_help.hpp"
#include "weft/tree/pfr.hpp"

namespace weft::detail {

template <class T>
concept OptionalSetting = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept ListSetting = std::same_as<T, std::vector<typename T::value_type>>;

template <class T>
concept TextSetting = std::same_as<T, std::string> || std::same_as<T, std::filesystem::path>;

/// An enum beside which `names_of(Enum)` returns the names of the values 0, 1, 2 and so on.
template <class T>
concept NamedEnum = std::is_enum_v<T> && requires { std::string_view(names_of(T{})[0]); };

template <class T>
concept DescribesItself = std::same_as<decltype(T::help()), std::vector<train::KeyHelp>>;

/// What a word stands for. An integer may be written as `1e3` or `5.0`, as far as a double counts exactly.
template <class T>
std::optional<T> scalar_in(std::string_view word) {
  if constexpr (std::same_as<T, bool>) {
    if (word == "true" || word == "1") return true;
    if (word == "false" || word == "0") return false;
  } else if constexpr (std::is_enum_v<T>) {
    for (int value = 0; const std::string_view name : names_of(T{})) {
      if (name == word) return static_cast<T>(value);
      ++value;
    }
  } else {
    if (const std::optional<T> number = number_in<T>(word)) return number;
    if constexpr (std::integral<T>) {
      const std::optional<double> real = number_in<double>(word);
      if (real && std::abs(*real) < 0x1p53 && *real == std::trunc(*real)) {
        return number_in<T>(text(static_cast<long long>(*real)));
      }
    }
  }
  return std::nullopt;
}

template <class T>
std::string word_for(T value) {
  if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_enum_v<T>) {
    const auto& names = names_of(T{});
    const auto index = static_cast<std::size_t>(value);
    if (index >= std::size(names)) fail("names_of gives an enum ", std::size(names), " names, and none for ", index);
    return std::string(names[index]);
  } else {
    return spelling_of(value);
  }
}

template <class T>
[[gnu::cold]] void describe_scalar(T value, Setting& setting) {
  setting.value = word_for(value);
  setting.respell = [](std::string_view word) {
    const std::optional<T> scalar = scalar_in<T>(word);
    return scalar ? std::optional(word_for(*scalar)) : std::nullopt;
  };
  if constexpr (std::is_enum_v<T>) {
    setting.kind = Setting::Kind::text;
    for (const std::string_view name : names_of(T{})) setting.limit.choices.emplace_back(name);
  } else if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    setting.kind = Setting::Kind::integer;
    setting.capacity = text(" from ", +std::numeric_limits<T>::min(), " to ", +std::numeric_limits<T>::max());
  } else {
    setting.kind = std::same_as<T, bool> ? Setting::Kind::flag : Setting::Kind::real;
  }
}

template <class T>
[[gnu::cold]] void copy_to_setting(const T& value, Setting& setting) {
  if constexpr (TextSetting<T>) {
    setting.kind = Setting::Kind::text;
    setting.value = value;
  } else if constexpr (std::is_arithmetic_v<T> || NamedEnum<T>) {
    describe_scalar(value, setting);
  } else if constexpr (OptionalSetting<T>) {
    copy_to_setting(value.value_or(typename T::value_type{}), setting);
    setting.optional = true;
    setting.absent = !value.has_value();
  } else if constexpr (ListSetting<T>) {
    setting.kind = Setting::Kind::list;
    copy_to_setting(typename T::value_type{}, setting.blank.emplace_back());
    for (const typename T::value_type& item : value) {
      Setting& part = setting.parts.emplace_back();
      part.name = text(setting.parts.size() - 1);
      copy_to_setting(item, part);
    }
  } else if constexpr (std::is_class_v<T> && std::is_aggregate_v<T> && !requires { std::tuple_size<T>::value; }) {
    setting.parts.resize(boost::pfr::tuple_size_v<T>);
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((setting.parts[I].name = member_name<I, T>), ...);
      (copy_to_setting(boost::pfr::get<I>(value), setting.parts[I]), ...);
    }(std::make_index_sequence<boost::pfr::tuple_size_v<T>>{});
    if constexpr (DescribesItself<T>) annotate(setting, T::help());
  } else {
    static_assert(never<T>,
                  "weft: a configuration holds bool, numbers, std::string, std::filesystem::path, enums that have a "
                  "names_of, and std::optional, std::vector and plain structs of these");
  }
}

template <class T>
[[gnu::cold]] void copy_from_setting(const Setting& setting, T& value) {
  if constexpr (TextSetting<T>) {
    value = setting.value;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    value = scalar_in<T>(setting.value).value();
  } else if constexpr (OptionalSetting<T>) {
    value.reset();
    if (!setting.absent) copy_from_setting(setting, value.emplace());
  } else if constexpr (ListSetting<T>) {
    value.clear();
    for (const Setting& part : setting.parts) {
      typename T::value_type item{};
      copy_from_setting(part, item);
      value.push_back(std::move(item));
    }
  } else {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (copy_from_setting(setting.parts[I], boost::pfr::get<I>(value)), ...);
    }(std::make_index_sequence<boost::pfr::tuple_size_v<T>>{});
  }
}

template <class Config>
Setting settings_of(const Config& config, const train::Help& help) {
  Setting root;
  copy_to_setting(config, root);
  annotate(root, help.keys);
  return root;
}

}  // namespace weft::detail
