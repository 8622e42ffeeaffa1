// An operation's sharding rule: the axes along which it can work on blocks of its operands.
#pragma once

#include <string_view>

#include "weft/core/list.hpp"
#include "weft/core/shape.hpp"

namespace weft::detail {

/// A letter for each of the last axes of a tensor, as in `einsum`. An axis with a dot, or with no letter, stays whole.
class Letters {
 public:
  static constexpr char whole = 0;

  constexpr Letters() = default;
  constexpr Letters(const char* letters) {
    const int count = static_cast<int>(std::string_view(letters).size());
    if (count > Shape::capacity) refuse("weft: an operation's `splits` has at most 8 letters for a tensor");
    for (int axis = 0; axis < count; ++axis) set(axis, count, letters[axis] == '.' ? whole : letters[axis]);
  }

  /// A letter of its own for every axis.
  static constexpr Letters distinct() { return "abcdefgh"; }

  constexpr char at(int axis, int rank) const { return from_last_[rank - 1 - axis]; }
  constexpr void set(int axis, int rank, char letter) { from_last_[rank - 1 - axis] = letter; }

  /// The axis of `shape` that has this letter and is not broadcast, or -1.
  constexpr int find(char letter, const Shape& shape) const {
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (at(axis, shape.rank) == letter && shape[axis] > 1) return axis;
    }
    return -1;
  }

 private:
  char from_last_[Shape::capacity] = {};
};

/// All the axes with one letter are split together. A result that lacks the letter is then the sum of the replicas'.
/// So a matrix product has `{{"mk", "kn"}, {"mn"}}`.
struct Splits {
  List<Letters> operands;
  List<Letters> results;
  int leader = -1;  ///< If it names an operand, the operation is split only as that one already is.
};

}  // namespace weft::detail
