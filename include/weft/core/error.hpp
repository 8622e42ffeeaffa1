// The exception that Weft throws, and the functions that build its message.
#pragma once

#include <concepts>
#include <cstdio>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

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
  TextPart(std::string_view text) : characters(text.data()), length_(static_cast<long>(text.size())) {}
  template <std::integral Integer>
  TextPart(Integer number)
      : bits(static_cast<unsigned long long>(number)), length_(std::is_signed_v<Integer> ? is_signed : is_unsigned) {}

  [[gnu::noinline]] static void append(std::string& to, std::initializer_list<TextPart> parts) {
    for (const TextPart& part : parts) {
      char digits[24];
      long length = part.length_;
      if (part.length_ == is_signed)
        length = std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(part.bits));
      if (part.length_ == is_unsigned) length = std::snprintf(digits, sizeof digits, "%llu", part.bits);
      to.append(part.length_ < 0 ? digits : part.characters, length);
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
  static constexpr long is_signed = -1;
  static constexpr long is_unsigned = -2;

  // Two words, since the compiler generates a store for each word of each part of each message.
  union {
    const char* characters;
    unsigned long long bits;
  };
  long length_;  ///< Of the text, or else the kind of number.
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
