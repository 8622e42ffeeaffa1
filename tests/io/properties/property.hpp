// What holds for every reader, whatever its input: it accepts it, or refuses it in one short line.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <weft/core/error.hpp>
#include <weft/core/function_ref.hpp>

namespace test::properties {

using Bytes = std::span<const std::byte>;

inline std::string_view characters_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Removes from `rest` all up to the next `separator`, and returns it without that.
inline std::string_view take_until(std::string_view separator, std::string_view& rest) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + separator.size(), rest.size()));
  return taken;
}

/// A broken property is no `weft::Error`, so that nothing takes it for a refusal.
inline void require(bool holds, std::string_view claim, std::string_view evidence = "") {
  if (!holds) throw std::logic_error(weft::detail::text("it is false that ", claim, ". ", evidence));
}

/// Whether `read` returns. If not, it must throw a `weft::Error` that names the `subject`.
inline bool accepts(std::string_view subject, weft::FunctionRef<void()> read) {
  try {
    read();
    return true;
  } catch (const weft::Error& error) {
    const std::string_view message = error.what();
    const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' '; };
    require(message.starts_with("weft: ") && message.find(subject) != message.npos, "a refusal names its subject",
            message);
    require(message.size() < 4096 && std::ranges::none_of(message, is_control), "a refusal is a short line", message);
    return false;
  }
}

}  // namespace test::properties
