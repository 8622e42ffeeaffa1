// Reads the subscripts of an einsum, such as "bij,bjk->bik".
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "weft/core/shape.hpp"

namespace weft::detail {

/// A bit for each label. The first `max_rank` stand for the axes of an ellipsis, and the rest for letters.
using LabelSet = std::uint64_t;

/// The label of each axis of a tensor.
struct Labels {
  int count = 0;
  int of[Shape::capacity] = {};

  constexpr void add(int label) {
    if (count == Shape::capacity) refuse("weft: a step of this einsum would have more than 8 axes; split it in two");
    of[count++] = label;
  }
  constexpr int find(int label) const {
    int axis = 0;
    while (axis < count && of[axis] != label) ++axis;
    return axis;
  }
  constexpr LabelSet set() const {
    LabelSet labels = 0;
    for (int axis = 0; axis < count; ++axis) labels |= LabelSet{1} << of[axis];
    return labels;
  }
  /// These labels, followed by those of `others` that are in `chosen`.
  constexpr Labels then(const Labels& others, LabelSet chosen) const {
    Labels joined = *this;
    for (int axis = 0; axis < others.count; ++axis) {
      if ((chosen >> others.of[axis] & 1) != 0) joined.add(others.of[axis]);
    }
    return joined;
  }
};

class EinsumSpec {
 public:
  static constexpr int max_operands = 8;
  static constexpr int label_count = max_rank + 52;
  enum class Fault : std::uint8_t { none, syntax, operands, rank, sizes, output };

  constexpr EinsumSpec(std::string_view text, std::initializer_list<Shape> shapes) : rest_(text) {
    for (const Shape& shape : shapes) {
      if (operands == max_operands || (operands > 0 && !accept(","))) note(Fault::operands);
      if (fault != Fault::none) return;
      inputs[operands++] = read_input(shape);
    }
    if (accept(",")) note(Fault::operands);
    accept("->") ? read_output() : infer_output();
    if (accept("") && !rest_.empty()) note(Fault::syntax);
  }

  constexpr Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (int axis = 0; axis < labels.count; ++axis) shape = shape.then(sizes[labels.of[axis]]);
    return shape;
  }

  /// As a double, which cannot overflow.
  constexpr double elements(LabelSet labels) const {
    double product = 1;
    for (; labels != 0; labels &= labels - 1) product *= static_cast<double>(sizes[std::countr_zero(labels)]);
    return product;
  }

  Fault fault = Fault::none;
  int operands = 0;
  Labels inputs[max_operands] = {};
  Labels output;
  Index sizes[label_count] = {};  ///< 0 for a label that no operand has.

 private:
  constexpr void note(Fault found) { fault = fault == Fault::none ? found : fault; }

  constexpr bool accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  constexpr Labels read_letters() {
    Labels letters;
    for (; accept("") && !rest_.empty() && letters.count <= max_rank; rest_.remove_prefix(1)) {
      const char c = rest_.front();
      if ((c < 'A' || c > 'Z') && (c < 'a' || c > 'z')) break;
      letters.add(max_rank + (c <= 'Z' ? c - 'A' : c - 'a' + 26));
    }
    return letters;
  }

  /// Letters, perhaps around an ellipsis, which stands for `spanned(letters)` axes.
  constexpr Labels read_term(const auto& spanned) {
    Labels term = read_letters();
    if (!accept("...")) return term;
    const Labels after = read_letters();
    const int span = spanned(term.count + after.count);
    if (span < 0 || term.count + span + after.count > max_rank) return {max_rank + 1};
    for (int label = max_rank - span; label < max_rank; ++label) term.add(label);
    return term.then(after, ~LabelSet{0});
  }

  constexpr Labels read_input(const Shape& shape) {
    const Labels term = read_term([&](int letters) { return shape.rank - letters; });
    if (!rest_.empty() && !rest_.starts_with(',') && !rest_.starts_with("->")) note(Fault::syntax);
    if (term.count != shape.rank) note(Fault::rank);
    for (int axis = 0; axis < shape.rank && fault == Fault::none; ++axis) {
      const int label = term.of[axis];
      // Only the axes of an ellipsis broadcast, so that a wrong size of 1 is caught.
      const bool broadcasts = label < max_rank && (sizes[label] == 1 || shape[axis] == 1);
      if (sizes[label] != 0 && sizes[label] != shape[axis] && !broadcasts) note(Fault::sizes);
      if (shape[axis] > sizes[label]) sizes[label] = shape[axis];
      ++uses_[label];
    }
    return term;
  }

  constexpr void read_output() {
    int span = 0;
    for (int label = 0; label < max_rank; ++label) span += sizes[label] != 0 ? 1 : 0;
    output = read_term([&](int /*letters*/) { return span; });
    if (output.count > max_rank) return note(Fault::output);
    for (int axis = 0; axis < output.count; ++axis) {
      if (sizes[output.of[axis]] == 0 || output.find(output.of[axis]) != axis) note(Fault::output);
    }
  }

  /// As in NumPy: the ellipsis, and then the letters that occur once, in alphabetical order.
  constexpr void infer_output() {
    for (int label = 0; label < label_count; ++label) {
      if (uses_[label] == 0 || (label >= max_rank && uses_[label] > 1)) continue;
      if (output.count == max_rank) return note(Fault::output);
      output.add(label);
    }
  }

  std::string_view rest_;
  int uses_[label_count] = {};
};

}  // namespace weft::detail
