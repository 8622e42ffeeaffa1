// Rules that lead from the names and layouts of a model to those of a file.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/io/nearest.hpp"
#include "weft/tensor/leaf_ref.hpp"
#include "weft/tree/pattern.hpp"

namespace weft {
namespace io {

/// Where some leaves are in a file, and how they are laid out there. A leaf follows the first rule that matches it.
struct Rule {
  /// A leaf's path. Each `*` stands for one or more characters, dots included, and for as few as it can.
  std::string leaf;
  /// Names in the file, in which each `*` is what the same `*` of `leaf` stood for. Any one suffices, those present
  /// must be equal, and saving uses the first. With none, the name is the leaf's path.
  std::vector<std::string> from = {};
  /// Axis `i` of the leaf is axis `permute[i]` in the file: {1, 0} for PyTorch's Linear, {2, 3, 1, 0} for its Conv2d.
  std::vector<int> permute = {};
  /// The shape in the file, where it takes a reshape after the permutation to give the leaf's. One extent may be -1.
  std::vector<Index> file_shape = {};
  /// The leaf is only a part of its entry, along this axis of the file. The leaves that share an entry lie in the order
  /// of their rules, and those of one rule in their own order.
  std::optional<int> split = {};
  /// The leaf is all the entries of `from`, laid end to end along this axis of the file.
  std::optional<int> join = {};
  /// The length of each of those along that axis. With none they are equal.
  std::vector<Index> lengths = {};
};

using Mapping = std::vector<Rule>;

}  // namespace io

namespace detail {

inline std::string fill_pattern(std::string_view pattern, const std::vector<std::string_view>& parts) {
  std::string name;
  for (std::size_t next = 0; const char& c : pattern) name += c == '*' ? parts[next++] : std::string_view(&c, 1);
  return name;
}

/// The rule for one leaf, with no wildcard or -1 left in it, and at least one name.
struct Located : io::Rule {
  Shape shape = {};  ///< Of the leaf, as the file has it.
  Index offset = 0;  ///< Where it starts in an entry that is split,
  Index total = 0;   ///< and how long that is.

  /// That of the entry which has name `number` of `from`.
  Shape entry_shape(std::size_t number) const {
    return split ? shape.with(*split, total) : join ? shape.with(*join, lengths[number]) : shape;
  }
};

/// Applies a mapping to the leaves of one tree.
class Mapper {
 public:
  /// Each message starts with `context`.
  Mapper(const io::Mapping& rules, std::string context) : rules_(rules), context_(std::move(context)) {
    for (const io::Rule& rule : rules) check(rule);
  }

  /// The names that the leaf at `path` has in a file.
  std::vector<std::string> names_of(const std::string& path) const { return resolve(path).second.from; }

  /// Where each of the `leaves` is. Throws if a rule is followed by none.
  std::vector<Located> locate(std::span<const LeafRef> leaves) const {
    std::vector<Located> places;
    std::vector<std::vector<std::size_t>> followers(rules_.size() + 1);
    for (const LeafRef& leaf : leaves) {
      auto [number, rule] = resolve(leaf.path);
      followers[number].push_back(places.size());
      measure(places.emplace_back(Located{std::move(rule)}), leaf);
    }
    std::map<std::string, Index> totals;
    std::map<std::string_view, Index> offsets;  // By path, since a sharded leaf is listed once for each portion.
    for (std::size_t number = 0; number < rules_.size(); ++number) {
      if (followers[number].empty()) refuse_unused(rules_[number], leaves);
      for (const std::size_t leaf : followers[number]) {
        Located& place = places[leaf];
        if (!place.split) continue;
        const auto [offset, is_new] = offsets.try_emplace(leaves[leaf].path, totals[place.from[0]]);
        place.offset = offset->second;
        if (is_new) totals[place.from[0]] += place.shape[*place.split];
      }
    }
    for (Located& place : places) place.total = place.split ? totals[place.from[0]] : 0;
    return places;
  }

 private:
  static Shape file_shape(const io::Rule& rule) {
    Shape shape;
    for (const Index extent : rule.file_shape) shape = shape.then(extent);
    return shape;
  }

  /// The number of the rule that a leaf follows, or else one past the last; and that rule with its names filled in.
  std::pair<std::size_t, io::Rule> resolve(const std::string& path) const {
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      std::vector<std::string_view> parts(rules_[i].leaf.size());
      if (!matches_pattern(rules_[i].leaf, path, parts.data())) continue;
      io::Rule rule = rules_[i];
      for (std::string& name : rule.from) name = fill_pattern(name, parts);
      if (rule.from.empty()) rule.from = {path};
      return {i, rule};
    }
    return {rules_.size(), {path, {path}}};
  }

  /// A permutation of another rank than the leaf's is left for the caller to judge: an `Array` takes the file's rank.
  void measure(Located& place, const LeafRef& leaf) const {
    place.shape = leaf.shape;
    if (!place.file_shape.empty()) {
      complete_shape(place, leaf.path, leaf.shape);
      place.shape = file_shape(place);
    } else if (std::ssize(place.permute) == leaf.shape.rank) {
      for (int axis = 0; axis < leaf.shape.rank; ++axis) place.shape.dims[place.permute[axis]] = leaf.shape[axis];
    }
    const std::optional<int> axis = place.split ? place.split : place.join;
    if (axis && (*axis < 0 || *axis >= place.shape.rank))
      refuse_rule(place, text("names axis ", *axis, ", which ", leaf.path, " of ", to_string(leaf.shape), " lacks"));
    if (!place.join) return;
    const Index length = place.shape[*axis];
    if (place.lengths.empty()) place.lengths.assign(place.from.size(), length / std::ssize(place.from));
    if (std::accumulate(place.lengths.begin(), place.lengths.end(), Index{0}) != length)
      refuse_rule(place,
                  text("has parts that do not add up to the ", length, " of ", leaf.path, ". Give their lengths"));
  }

  [[noreturn]] void refuse_unused(const io::Rule& rule, std::span<const LeafRef> leaves) const {
    std::vector<std::string_view> paths;
    for (const LeafRef& leaf : leaves) paths.emplace_back(leaf.path);
    refuse_rule(rule,
                "matches no leaf, or only those that earlier rules took" + nearest_names(rule.leaf, paths, "leaves"));
  }

  [[noreturn]] void refuse_rule(const io::Rule& rule, std::string_view cause) const {
    fail(context_, ": the rule for '", rule.leaf, "' ", cause);
  }

  void check(const io::Rule& rule) const {
    const auto stars = [](const std::string& pattern) { return std::count(pattern.begin(), pattern.end(), '*'); };
    for (const std::string& name : rule.from) {
      if (stars(name) > stars(rule.leaf)) refuse_rule(rule, text("has too few * to fill in '", name, "'"));
    }
    if (std::max(rule.permute.size(), rule.file_shape.size()) > max_rank)
      refuse_rule(rule, text("has more than ", max_rank, " axes"));
    for (int axis = 0; axis < std::ssize(rule.permute); ++axis) {
      if (std::count(rule.permute.begin(), rule.permute.end(), axis) != 1)
        refuse_rule(rule, text("must name each axis from 0 to ", rule.permute.size() - 1, " once in its permutation"));
    }
    if (!rule.permute.empty() && !rule.file_shape.empty() && rule.permute.size() != rule.file_shape.size())
      refuse_rule(rule, "has a permutation and a file_shape of different ranks");
    if (rule.split && rule.join) refuse_rule(rule, "cannot both split and join");
    const auto is_positive = [](Index length) { return length > 0; };
    if (!rule.lengths.empty() && (!rule.join || rule.lengths.size() != rule.from.size() ||
                                  !std::all_of(rule.lengths.begin(), rule.lengths.end(), is_positive)))
      refuse_rule(rule, "needs a join, and a positive length for each of its names");
  }

  void complete_shape(io::Rule& rule, const std::string& path, const Shape& shape) const {
    Index left = shape.size();
    Index* open = nullptr;
    bool fits = true;
    for (Index& extent : rule.file_shape) {
      if (extent == -1 && open == nullptr) {
        open = &extent;
      } else {
        fits = fits && extent > 0 && left % extent == 0;
        if (fits) left /= extent;
      }
    }
    if (!fits || (open == nullptr && left != 1)) {
      refuse_rule(rule,
                  text("cannot reshape ", to_string(file_shape(rule)), " to the ", to_string(shape), " of ", path));
    }
    if (open != nullptr) *open = left;
  }

  const io::Mapping& rules_;
  std::string context_;
};

}  // namespace detail
}  // namespace weft
