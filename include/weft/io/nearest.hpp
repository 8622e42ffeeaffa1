// Finds the names that are most like one that is missing, for an error to suggest.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/io/messages.hpp"

namespace weft::detail {

/// A sentence such as ". The nearest `what`: 'a', 'b', 'c'", or nothing if there are no `names`. It compares
/// pairs of neighbouring characters, which takes linear time whatever a file holds.
[[gnu::cold]] inline std::string nearest_names(std::string_view wanted, const std::vector<std::string_view>& names,
                                               std::string_view what) {
  const auto pair_at = [](std::string_view name, std::size_t i) {
    return static_cast<unsigned char>(name[i]) * 256 + static_cast<unsigned char>(name[i + 1]);
  };
  std::vector<bool> is_wanted(1 << 16);
  for (std::size_t i = 0; i + 1 < wanted.size(); ++i) is_wanted[pair_at(wanted, i)] = true;

  std::vector<std::pair<double, std::string_view>> ranked;
  for (const std::string_view name : names) {
    std::size_t shared = 0;
    for (std::size_t i = 0; i + 1 < name.size(); ++i) shared += is_wanted[pair_at(name, i)] ? 1 : 0;
    const auto likeness = static_cast<double>(std::min(shared, wanted.size()));
    ranked.emplace_back(-likeness / static_cast<double>(wanted.size() + name.size() + 1), name);
  }
  const std::size_t shown = std::min<std::size_t>(ranked.size(), 3);
  std::partial_sort(ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(shown), ranked.end());

  std::string sentence = shown == 0 ? "" : text(". The nearest ", what, ":");
  for (std::size_t i = 0; i < shown; ++i) sentence += text(i == 0 ? " '" : ", '", excerpt(ranked[i].second, 90), "'");
  return sentence;
}

}  // namespace weft::detail
