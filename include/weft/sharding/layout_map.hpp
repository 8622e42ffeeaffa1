// Layouts: which mesh axis, if any, splits each axis of a tensor.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>

#include "weft/core/shape.hpp"
#include "weft/tree/pattern.hpp"

namespace weft {

/// The name of a mesh axis for each tensor axis, or "" where that stays whole. Those left out at the end stay whole.
struct TensorLayout {
  const char* axes[max_rank] = {};

  constexpr std::string_view operator[](int axis) const { return axes[axis] != nullptr ? axes[axis] : ""; }
};

struct LayoutRule {
  /// A rule of any other kind than `split` comes from the function of that name, and names only one mesh axis.
  enum class Kind : unsigned char { split, fully_sharded, pipeline_stages };

  /// A leaf's path, or its last parts, so that a model's map serves its optimizer too. `*` stands for any text.
  const char* pattern = "";
  TensorLayout layout = {};
  Kind kind = Kind::split;

  constexpr bool matches(std::string_view path) const {
    for (std::size_t start = 0; start <= path.size(); ++start) {
      if ((start == 0 || path[start - 1] == '.') && detail::matches_pattern(pattern, path.substr(start))) return true;
    }
    return false;
  }
};

/// Gives layouts to leaves by their paths; the others are replicated. Declare it `constexpr`, outside any function:
///
///     constexpr LayoutMap layouts{{"hidden.weight", {"", "model"}}, {"head.weight", {"model"}}};
class LayoutMap {
 public:
  static constexpr int capacity = 32;

  constexpr LayoutMap(std::initializer_list<LayoutRule> rules = {}) {
    for (const LayoutRule& rule : rules) add(rule);
  }

  constexpr int size() const { return size_; }
  constexpr const LayoutRule& operator[](int number) const { return rules_[number]; }

  /// The rules of both.
  friend constexpr LayoutMap operator+(LayoutMap first, const LayoutMap& second) {
    for (int number = 0; number < second.size(); ++number) first.add(second[number]);
    return first;
  }

 private:
  constexpr void add(const LayoutRule& rule) {
    if (size_ == capacity) detail::refuse("weft: a layout map has at most 32 rules; let * cover several leaves");
    rules_[size_++] = rule;
  }

  LayoutRule rules_[capacity];
  int size_ = 0;
};

/// Cuts every leaf that `pattern` matches into one shard for each replica along `axis`, which needs no size. A shard is
/// a range of rows: of the leaf, or of its block if another rule splits it too. Scalars stay whole.
constexpr LayoutMap fully_sharded(const char* axis, const char* pattern = "*") {
  return {{pattern, {axis}, LayoutRule::Kind::fully_sharded}};
}

/// Deals an array of equal layers, whose path is or ends in `layers`, to the replicas along the sized `axis`. Each gets
/// a run of consecutive layers.
constexpr LayoutMap pipeline_stages(const char* layers, const char* axis) {
  return {{layers, {axis}, LayoutRule::Kind::pipeline_stages}};
}

}  // namespace weft
