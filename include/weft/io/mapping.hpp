// Rules that lead from the names and layouts of a model to those of a file.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/shape.hpp"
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
};

using Mapping = std::vector<Rule>;

}  // namespace io

namespace detail {

inline std::string fill_pattern(std::string_view pattern, const std::vector<std::string_view>& parts) {
  std::string name;
  for (std::size_t next = 0; const char& c : pattern) name += c == '*' ? parts[next++] : std::string_view(&c, 1);
  return name;
}

/// Applies a mapping to the leaves of one tree.
class Mapper {
 public:
  /// Each message starts with `context`.
  Mapper(const io::Mapping& rules, std::string context)
      : rules_(rules), context_(std::move(context)), used_(rules.size()) {
    for (const io::Rule& rule : rules) check(rule);
  }

  /// The rule for one leaf, with no wildcard or -1 left in it, and at least one name.
  io::Rule resolve(const std::string& path, const Shape& shape) {
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      std::vector<std::string_view> parts(rules_[i].leaf.size());
      if (!matches_pattern(rules_[i].leaf, path, parts.data())) continue;
      used_[i] = true;
      io::Rule rule = rules_[i];
      for (std::string& name : rule.from) name = fill_pattern(name, parts);
      if (rule.from.empty()) rule.from = {path};
      if (!rule.file_shape.empty()) complete_shape(rule, path, shape);
      return rule;
    }
    return {path, {path}};
  }

  void require_all_used() const {
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      if (!used_[i]) refuse_rule(rules_[i], "matches no leaf, or only those that earlier rules took");
    }
  }

  /// The `file_shape` of a rule.
  static Shape file_shape(const io::Rule& rule) {
    Shape shape;
    for (const Index extent : rule.file_shape) shape = shape.then(extent);
    return shape;
  }

 private:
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
  std::vector<bool> used_;
};

}  // namespace detail
}  // namespace weft
