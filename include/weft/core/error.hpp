// The exception that Weft throws, and the functions that build its message.
#pragma once

#include <concepts>
#include <cstdio>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace weft {

/// Every run-time failure. Its message starts with "weft: " and names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// Text or an integer. Erasing the types here leaves one copy of the code that joins them, whatever the message.
class TextPart {
 public:
  TextPart(std::string_view characters) : characters_(characters) {}
  template <std::integral Integer>
  TextPart(Integer number)
      : magnitude_(std::cmp_less(number, 0) ? 0 - static_cast<Magnitude>(number) : static_cast<Magnitude>(number)),
        sign_(std::cmp_less(number, 0) ? "-" : "") {}

  [[gnu::noinline]] static void append(std::string& to, std::initializer_list<TextPart> parts) {
    for (const TextPart& part : parts) {
      char digits[24];
      const bool is_number = part.sign_ != nullptr;
      const int length = is_number ? std::snprintf(digits, sizeof digits, "%s%llu", part.sign_, part.magnitude_) : 0;
      to.append(is_number ? digits : part.characters_.data(), is_number ? length : part.characters_.size());
    }
  }

  [[gnu::cold, gnu::noinline]] static std::string join(std::initializer_list<TextPart> parts) {
    std::string joined;
    append(joined, parts);
    return joined;
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void raise(std::initializer_list<TextPart> parts) {
    std::string message;
    append(message, {TextPart("weft: ")});
    append(message, parts);
    throw Error(message);
  }

 private:
  using Magnitude = unsigned long long;

  std::string_view characters_;
  Magnitude magnitude_ = 0;
  const char* sign_ = nullptr;  ///< Null for text.
};

template <class... Parts>
std::string text(const Parts&... parts) {
  return TextPart::join({TextPart(parts)...});
}

/// Like `to += text(parts...)`, with no temporary for the compiler to clean up after. No part may be `to` itself.
template <class... Parts>
void append(std::string& to, const Parts&... parts) {
  TextPart::append(to, {TextPart(parts)...});
}

template <class... Parts>
[[noreturn, gnu::cold]] void fail(const Parts&... parts) {
  TextPart::raise({TextPart(parts)...});
}

/// Throws at run time. In constant evaluation it stops the compiler, which quotes the calling line:
/// so keep the whole message on that line.
[[noreturn, gnu::cold]] inline void refuse(const char* message) { throw Error(message); }

/// For a `static_assert` that fails only when it is instantiated, and shows `Context` in the diagnostic.
template <class... Context>
inline constexpr bool never = false;

}  // namespace detail
}  // namespace weft
