// Patterns for the paths of leaves, in which `*` stands for one or more characters, and for as few as it can.
#pragma once

#include <cstddef>
#include <string_view>

namespace weft::detail {

/// If `parts` is given, a match stores in it the text that each `*` matched. On a mismatch it is enough to backtrack to
/// the latest `*`, since that can absorb whatever an earlier one could.
constexpr bool matches_pattern(std::string_view pattern, std::string_view path, std::string_view* parts = nullptr) {
  int stars = 0;
  std::size_t star = 0;
  std::size_t begin = 0;  // The latest star matches [begin, end) of the path.
  std::size_t end = 0;
  for (std::size_t p = 0, at = 0; p < pattern.size() || at < path.size(); ++p, ++at) {
    const bool both_go_on = p < pattern.size() && at < path.size();
    if (both_go_on && pattern[p] == '*') {
      ++stars;
      star = p;
      begin = at;
    } else if (both_go_on && pattern[p] == path[at]) {
      continue;
    } else if (stars > 0 && end < path.size()) {
      p = star;
      at = end;
    } else {
      return false;
    }
    end = at + 1;
    if (parts != nullptr) parts[stars - 1] = path.substr(begin, end - begin);
  }
  return true;
}

}  // namespace weft::detail
