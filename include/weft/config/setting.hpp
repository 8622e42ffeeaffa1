// A configuration with its types erased, and the values that each part of it accepts.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "weft/io/messages.hpp"
#include "weft/train/help.hpp"

namespace weft::detail {

template <class... Parts>
[[noreturn, gnu::cold]] void reject(const Parts&... parts) {
  throw train::UsageError(TextPart::join({TextPart("weft: "), TextPart(parts)...}));
}

/// The number that all of `word` spells, if `T` holds it.
template <class T>
std::optional<T> number_in(std::string_view word) {
  T number{};
  const char* const end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, number);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

/// The shortest word that reads back as `number`.
template <class T, class... Format>
std::string spelling_of(T number, Format... format) {
  std::array<char, 320> word{};  // The largest double has 309 digits.
  return {word.data(), std::to_chars(word.data(), word.data() + word.size(), number, format...).ptr};
}

/// Shows at most 100 words, since a long list of structs has very many keys.
inline std::string comma_separated(const std::vector<std::string>& words) {
  const std::size_t shown = std::min<std::size_t>(words.size(), 100);
  std::string joined;
  for (std::size_t i = 0; i < shown; ++i) joined.append(i == 0 ? "" : ", ").append(words[i]);
  return shown == words.size() ? joined : text(joined, " and ", words.size() - shown, " more");
}

/// One member of a configuration, or a whole one. Changes go to this copy, so that an error leaves the struct alone.
struct Setting {
  enum class Kind { flag, integer, real, text, list, group };

  Kind kind = Kind::group;
  std::string name;
  std::string value;           ///< Of a scalar, in its canonical spelling.
  std::vector<Setting> parts;  ///< A group's members, or a list's items.
  std::vector<Setting> blank;  ///< A list has one, from which each new item starts.
  bool optional = false;
  bool absent = false;
  /// Gives the canonical spelling of a flag or a number, or nothing if its type cannot hold it.
  std::optional<std::string> (*respell)(std::string_view) = nullptr;
  std::string capacity;  ///< The range of an integer's type, in words.
  std::string description;
  train::Limit limit;

  bool is_number() const { return kind == Kind::integer || kind == Kind::real; }
  bool is_scalar() const { return kind != Kind::list && kind != Kind::group; }

  /// Gives a scalar the value that `word` spells, unless it does not accept it.
  [[nodiscard, gnu::cold]] bool accept(std::string_view word, std::string_view key) {
    const std::optional<std::string> plain = respell != nullptr ? respell(word) : std::string(word);
    if (!limit.fixed_when.empty() && plain != value) {
      reject("this program was ", limit.fixed_when, " for ", key, "=", value, ", not ", key, "=", excerpt(word), ". ",
             limit.remedy);
    }
    if (!is_scalar() || !plain || !allows(*plain)) return false;
    value = *plain;
    absent = false;
    return true;
  }

  /// What it accepts, in words. The range of an integer's type is included only if `in_full`.
  [[gnu::cold]] std::string accepted(bool in_full) const {
    if (!limit.fixed_when.empty()) return "fixed when it was " + limit.fixed_when;
    return type_in_words(in_full).append(optional ? ", or null" : "");
  }

  /// `given` is the value as the user wrote it, and `place` is empty or " in FILE".
  [[noreturn]] void refuse_value(std::string_view key, std::string_view given, std::string_view place) const {
    const bool whole = given.find_first_not_of("'+-0123456789") == std::string_view::npos;
    reject("option ", key, place, " takes ", accepted(whole), ", not ", excerpt(given), ".");
  }

 private:
  bool allows(const std::string& plain) const {
    if (is_number()) {
      const std::optional<double> number = number_in<double>(plain);
      return number && limit.low <= *number && *number <= limit.high;
    }
    // The system would take a null for the end of a path.
    if (plain.find('\0') != std::string::npos) return false;
    if (limit.choices.empty()) return limit.may_be_empty || !plain.empty();
    return std::find(limit.choices.begin(), limit.choices.end(), plain) != limit.choices.end();
  }

  std::string range_in_words() const {
    const auto spell = [&](double bound) {
      return kind == Kind::integer ? spelling_of(bound, std::chars_format::fixed) : spelling_of(bound);
    };
    if (limit.high == train::Limit::unbounded) return text(" of at least ", spell(limit.low));
    return text(" from ", spell(limit.low), " to ", spell(limit.high));
  }

  std::string type_in_words(bool in_full) const {
    if (kind == Kind::flag) return "true or false";
    if (kind == Kind::group) return "a group of options";
    if (kind == Kind::list) return text("a list, each item ", blank[0].accepted(in_full));
    if (is_number()) {
      const std::string range = limit.has_range() ? range_in_words() : std::string(in_full ? capacity : "");
      return text(kind == Kind::integer ? "an integer" : "a number", range);
    }
    if (!limit.choices.empty()) return text("one of ", comma_separated(limit.choices));
    return limit.may_be_empty ? "text" : "some text";
  }
};

}  // namespace weft::detail
