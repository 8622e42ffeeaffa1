// Boost.PFR, with repairs for nvcc.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#ifdef __NVCC__
namespace boost::pfr::detail {

/// Under nvcc, PFR's test for base classes takes the only member of a struct for one.
template <class>
constexpr void* assert_first_not_base(std::index_sequence<0>) noexcept {
  return nullptr;
}

}  // namespace boost::pfr::detail
#endif

#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>

#include "weft/core/name.hpp"

namespace weft::detail {

#ifdef __NVCC__
/// nvcc's front end gives every member of PFR's stand-in object the name of the last. It gets those of this one right.
template <class Struct>
extern Struct fake_object;

/// The signature ends with the member's name and some punctuation.
template <auto Member>
constexpr auto last_word_of_signature() {
  const std::string_view signature(__PRETTY_FUNCTION__, sizeof(__PRETTY_FUNCTION__) - 1);  // It may hold zeros.
  const std::string_view words = signature.substr(0, signature.find_last_not_of(")]") + 1);
  return Name(words.substr(words.find_last_of(".:") + 1));
}

template <std::size_t I, class Struct>
inline constexpr Name spelled = last_word_of_signature<std::addressof(boost::pfr::get<I>(fake_object<Struct>))>();

/// Two compilers evaluate this: nvcc's front end, which shows `noexcept` in a signature, and then the host compiler.
template <class>
constexpr bool in_front_end() noexcept {
  return std::string_view(__PRETTY_FUNCTION__).find("noexcept") != std::string_view::npos;
}

template <std::size_t I, class Struct>
constexpr std::string_view find_member_name() {
  if constexpr (in_front_end<Struct>()) {
    return spelled<I, Struct>.view();
  } else {
    return boost::pfr::get_name<I, Struct>();
  }
}

template <std::size_t I, class Struct>
inline constexpr std::string_view member_name = find_member_name<I, Struct>();

/// The front end may still misname a member that is a plain number. Host code that depends on such names is left to
/// the host compiler, which is the one that generates it anyway.
template <class Struct>
inline constexpr bool knows_all_names = !in_front_end<Struct>();
#else
template <std::size_t I, class Struct>
inline constexpr std::string_view member_name = boost::pfr::get_name<I, Struct>();

template <class Struct>
inline constexpr bool knows_all_names = true;
#endif

}  // namespace weft::detail
