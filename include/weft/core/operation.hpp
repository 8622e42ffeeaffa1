// The collective operations, which graphs plan and transports carry out.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"

namespace weft {

/// Each works within a group of replicas, on blocks of equal size. "All" means one block for each member, in order.
enum class Operation : std::uint8_t {
  all_reduce,      ///< One block in; out, the combination of every member's.
  all_gather,      ///< One block in, all out.
  reduce_scatter,  ///< All in; out, the combination of every member's block for this one.
  all_to_all,      ///< All in; out, the block that each member had for this one.
  broadcast,       ///< The root's block in, and out.
  permute,         ///< One block in; out, that of the member that the route names.
  barrier,         ///< No blocks.
};

constexpr std::string_view name_of(Operation operation) {
  constexpr const char* names[] = {"all_reduce", "all_gather", "reduce_scatter", "all_to_all",
                                   "broadcast",  "permute",    "barrier"};
  return names[static_cast<int>(operation)];
}

constexpr bool reduces(Operation op) { return op == Operation::all_reduce || op == Operation::reduce_scatter; }
constexpr bool reads_all_blocks(Operation op) { return op == Operation::reduce_scatter || op == Operation::all_to_all; }
constexpr bool writes_all_blocks(Operation op) { return op == Operation::all_gather || op == Operation::all_to_all; }
/// Whether its output may be its input.
constexpr bool works_in_place(Operation op) { return op == Operation::all_reduce || op == Operation::broadcast; }
/// Whether it leaves every member the same.
constexpr bool equalizes(Operation op) { return works_in_place(op) || op == Operation::all_gather; }

/// Who sends to whom in a permute. It is one word, so that it can be an attribute of an operation.
class Route {
 public:
  static constexpr int longest_list = 14;

  constexpr Route() = default;
  constexpr explicit Route(std::int64_t code) : code_(code) {}

  /// Member `i` sends to member `i + steps`, around a ring of any size.
  static constexpr Route shift(int steps) { return Route(std::int64_t{steps} * 2); }

  /// Member `i` receives from member `sources[i]`.
  static constexpr Route from(std::initializer_list<int> sources) {
    const auto size = static_cast<int>(sources.size());
    if (size > longest_list) detail::refuse("weft: a listed route has at most 14 members; use Route::shift");
    Route route = list_of(size);
    unsigned seen = 0;
    int member = 0;
    for (const int source : sources) {
      if (source < 0 || source >= size || (seen >> source & 1) != 0)
        detail::refuse("weft: a route must name each member once");
      seen |= 1U << source;
      route.set(member++, source);
    }
    return route;
  }

  constexpr std::int64_t code() const { return code_; }
  constexpr bool operator==(const Route&) const = default;
  constexpr bool fits(int members) const { return !is_list() || length() == members; }

  constexpr int source_of(int member, int members) const {
    if (is_list()) return static_cast<int>(code_ >> (5 + 4 * member) & 15);
    return static_cast<int>(((member - code_ / 2) % members + members) % members);
  }
  constexpr int target_of(int member, int members) const { return inverse().source_of(member, members); }

  constexpr Route inverse() const {
    if (!is_list()) return Route(-code_);
    Route inverted = list_of(length());
    for (int member = 0; member < length(); ++member) inverted.set(source_of(member, length()), member);
    return inverted;
  }

  std::string describe() const {
    if (!is_list()) return detail::text("shift ", code_ / 2);
    std::string words = "from";
    for (int member = 0; member < length(); ++member) words += detail::text(" ", source_of(member, length()));
    return words;
  }

 private:
  // An even code is twice a shift. An odd one has a length and then each source, in four bits apiece.
  static constexpr Route list_of(int length) { return Route(std::int64_t{length} * 2 + 1); }
  constexpr bool is_list() const { return (code_ & 1) != 0; }
  constexpr int length() const { return static_cast<int>(code_ >> 1 & 15); }
  constexpr void set(int member, int source) { code_ |= std::int64_t{source} << (5 + 4 * member); }

  std::int64_t code_ = 0;
};

}  // namespace weft
