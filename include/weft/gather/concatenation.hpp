// Joins what the steps of a pass have gathered, copying each element once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "weft/gather/join.hpp"

namespace weft {

struct ConcatenateOptions {
  /// The axis to concatenate along. A negative one counts from the end of each leaf.
  int axis = 0;
  /// Lets the other axes differ too, such as the length of a sequence, and pads their ends with this value.
  std::optional<double> pad = {};
};

namespace detail {

/// A template only so that programs that never concatenate need not compile it.
template <class Deferred>
class BasicConcatenation {
 public:
  explicit BasicConcatenation(const ConcatenateOptions& options = {}) : options_(options) {}

  /// Keeps `rows`, without copying them. If they do not fit the earlier steps, it throws and keeps nothing.
  void append(const NamedArrays& rows) { add(rows, nullptr); }

  /// The same, with each row's index in the dataset. The result is then in that order. It leaves out the rows whose
  /// position is negative, and has only the first of those that share one.
  void append(const NamedArrays& rows, const Array<std::int64_t>& positions) { add(rows, &positions); }

  /// Everything appended so far. It lets go of the steps leaf by leaf, and leaves this empty.
  NamedArrays finish() {
    std::vector<Step> steps = std::exchange(steps_, {});
    const Index placed = place(steps);
    std::vector<NamedArray> arrays;
    for (std::size_t i = 0; const Joined& whole : std::exchange(joined_, {})) {
      const AnyArray& array = arrays.emplace_back(whole.make(ordered_ ? placed : whole.rows())).array;
      Index filled = 0;
      for (Step& step : steps) {
        const AnyArray part = std::move(step.arrays[i]);
        const Shape shape = as_rows(part.shape());
        const Shape block = ordered_ ? shape.with(whole.axis, std::ssize(step.kept)) : shape;
        const Region to =
            ordered_ ? whole.target(array, block, 0, step.slots.data()) : whole.target(array, block, filled);
        to.copy_from(whole.source(array_ref(part), block, 0, ordered_ ? step.kept.data() : nullptr));
        filled += block[whole.axis];
      }
      ++i;
    }
    return {Internals{}, std::move(arrays)};
  }

 private:
  struct Step {
    std::vector<AnyArray> arrays;
    Array<std::int64_t> positions;
    std::vector<Index> kept;   ///< The rows that go into the result.
    std::vector<Index> slots;  ///< The place of each of those rows there.
  };

  void add(const NamedArrays& rows, const Array<std::int64_t>* positions) {
    if (!steps_.empty() && ordered_ != (positions != nullptr))
      fail("either every step of a concatenation has positions, or none; step ", steps_.size(), " differs");
    Step step;
    Manifest part{{}, text("step ", steps_.size())};
    for (const auto& [path, array] : rows) {
      part.leaves.push_back({path, array.type(), array.shape()});
      step.arrays.push_back(array);
    }
    if (positions != nullptr) {
      step.positions = *positions;
      part.mask_rows = part.kept_rows = positions->size();
    }
    if (steps_.empty()) first_ = part;
    joined_ = extend_join(steps_.empty() ? start_join(part, options_.axis) : joined_, first_, part, options_.pad);
    ordered_ = positions != nullptr;
    steps_.push_back(std::move(step));
  }

  /// Gives each row its slot among the distinct positions, and returns their number.
  static Index place(std::vector<Step>& steps) {
    std::vector<std::int64_t> sorted;
    for (const Step& step : steps) {
      for (const std::int64_t position : step.positions.span()) {
        if (position >= 0) sorted.push_back(position);
      }
    }
    std::sort(sorted.begin(), sorted.end());
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    std::vector<char> taken(sorted.size());
    for (Step& step : steps) {
      for (Index row = 0; row < step.positions.size(); ++row) {
        const std::int64_t position = std::as_const(step.positions).data()[row];
        const Index slot = std::lower_bound(sorted.begin(), sorted.end(), position) - sorted.begin();
        if (position < 0 || std::exchange(taken[slot], 1) != 0) continue;
        step.kept.push_back(row);
        step.slots.push_back(slot);
      }
    }
    return std::ssize(sorted);
  }

  ConcatenateOptions options_;
  std::vector<Step> steps_;
  Manifest first_;
  std::vector<Joined> joined_;
  bool ordered_ = false;
};

}  // namespace detail

/// Collects the gathers of many steps, and concatenates them once at the end.
using Concatenation = detail::BasicConcatenation<void>;

}  // namespace weft
