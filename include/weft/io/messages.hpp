// Messages about files, which stay one short line whatever a file holds.
#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"

namespace weft::detail {

/// A failure that is not the fault of one record, so that a pipeline must not skip it.
class Unskippable : public Error {
 public:
  template <class... Parts>
  explicit Unskippable(std::string_view start, const Parts&... rest) : Error(text("weft: ", start, rest...)) {}
};

/// A message without its "weft: ", to go inside another.
inline std::string_view cause_of(const std::exception& error) {
  constexpr std::string_view prefix = "weft: ";
  const std::string_view message = error.what();
  return message.substr(message.starts_with(prefix) ? prefix.size() : 0);
}

/// Makes text from a file safe to quote: escapes control characters, and leaves out the middle of a long text.
[[gnu::cold]] inline std::string excerpt(std::string_view original, std::size_t most = 300) {
  const std::size_t tail = most / 3;
  const std::size_t head = most - tail;
  const auto spelt = [](std::string_view part) {
    std::string shown;
    for (const char c : part) {
      const auto code = static_cast<unsigned char>(c);
      if (code < ' ' || code == 0x7F) {
        shown += {'\\', 'x', "01234567"[code / 16], "0123456789abcdef"[code % 16]};
      } else {
        shown += c;
      }
    }
    return shown;
  };
  if (original.size() <= head + tail) return spelt(original);
  const auto start_of_character = [&](std::size_t at) {
    for (int more = 3; more > 0 && (original[at] & 0xC0) == 0x80; --more) --at;
    return at;
  };
  return text(spelt(original.substr(0, start_of_character(head))), "...",
              spelt(original.substr(start_of_character(original.size() - tail))));
}

template <std::integral Number>
Number excerpt(Number number) {
  return number;
}

/// Any part of the `cause` may come from the file.
template <class... Parts>
std::string cannot_read(std::string_view file, const Parts&... cause) {
  return text("cannot read ", file, ": ", excerpt(cause)...);
}

}  // namespace weft::detail
