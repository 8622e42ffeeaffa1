// Makes calls of a `Communicator` on host memory, and checks them against the definitions of the operations.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <vector>
#include <weft/comm/communicator.hpp>

namespace test::collective_checks {

using weft::Collective;
using weft::Communicator;
using weft::DType;
using weft::Index;
using weft::MeshAxes;
using weft::Operation;
using weft::Reduction;
using weft::Route;
using weft::Segment;

/// Elements of any type, seen as small integers.
class Elements {
 public:
  Elements(DType type, Index count) : type_(type), words_(weft::detail::ceil_div(count * size_of(type), 8)) {}

  void* data() { return words_.data(); }

  void set(Index i, int value) {
    weft::detail::with_type(type_, [&]<class T>(std::type_identity<T> /*type*/) {
      static_cast<T*>(data())[i] = weft::detail::element_from<T>(value);
    });
  }

  bool operator==(const Elements&) const = default;

 private:
  DType type_;
  std::vector<std::uint64_t> words_;
};

struct SegmentShape {
  DType type;
  Index count;
};

/// From 0 to 3, so that every type holds sums and products exactly.
inline int value_at(int rank, std::size_t segment, Index i) {
  return static_cast<int>(((rank * 7919 + segment * 613 + i + 1) * 0x9e3779b97f4a7c15 >> 20) * 0x9e3779b97f4a7c15 >>
                          62);
}

inline int combine(Reduction reduction, int a, int b) {
  if (reduction == Reduction::sum) return a + b;
  if (reduction == Reduction::product) return a * b;
  return reduction == Reduction::min ? std::min(a, b) : std::max(a, b);
}

inline constexpr int untouched = 9;

inline int expected_at(const Communicator& link, const Collective& call, std::size_t segment, Index count, Index i) {
  const int members = link.topology().group_size(call.axes);
  const int self = link.topology().index_in_group(link.rank(), call.axes);
  const auto from = [&](Index member) {
    const int rank = link.topology().group_member(link.rank(), call.axes, static_cast<int>(member));
    return value_at(rank, segment, (reads_all_blocks(call.operation) ? self * count : 0) + i % count);
  };
  if (writes_all_blocks(call.operation)) return from(i / count);
  if (call.operation == Operation::permute) return from(call.route.source_of(self, members));
  if (call.operation == Operation::broadcast) {
    return call.receiver == Collective::everyone || call.receiver == self ? from(call.root) : untouched;
  }
  int total = from(0);
  for (int member = 1; member < members; ++member) total = combine(call.reduction, total, from(member));
  return total;
}

/// A call with its memory, and what that must hold afterwards.
class CheckedCall {
 public:
  CheckedCall(const Communicator& link, const Collective& call, const std::vector<SegmentShape>& shapes,
              bool in_place = false)
      : call_(call), rank_(link.rank()), in_place_(in_place) {
    const int members = link.topology().group_size(call.axes);
    for (std::size_t s = 0; s < shapes.size(); ++s) {
      const auto [type, count] = shapes[s];
      const Index read = reads_all_blocks(call.operation) ? members * count : count;
      const Index written = writes_all_blocks(call.operation) ? members * count : count;
      Elements& input = inputs_.emplace_back(type, read);
      Elements& output = outputs_.emplace_back(type, written);
      expected_.emplace_back(type, written);
      for (Index i = 0; i < read; ++i) input.set(i, value_at(link.rank(), s, i));
      for (Index i = 0; i < written; ++i) {
        output.set(i, untouched);
        expected_.back().set(i, expected_at(link, call, s, count, i));
      }
      segments_.push_back({input.data(), in_place ? input.data() : output.data(), count, type});
    }
    call_.segments = segments_;
    original_inputs_ = inputs_;
    original_outputs_ = outputs_;
  }
  CheckedCall(const CheckedCall&) = delete;
  CheckedCall& operator=(const CheckedCall&) = delete;

  const Collective& call() const { return call_; }

  bool has_result() const { return (in_place_ ? inputs_ : outputs_) == expected_; }
  bool is_untouched() const { return inputs_ == original_inputs_ && outputs_ == original_outputs_; }

  void expect_result() const {
    EXPECT_TRUE(has_result()) << call_.describe() << " on replica " << rank_;
    EXPECT_TRUE(in_place_ || inputs_ == original_inputs_) << call_.describe() << " changed its input";
  }

 private:
  Collective call_;
  int rank_;
  bool in_place_;
  std::vector<Elements> inputs_;
  std::vector<Elements> outputs_;
  std::vector<Elements> original_inputs_;
  std::vector<Elements> original_outputs_;
  std::vector<Elements> expected_;
  std::vector<Segment> segments_;
};

inline void check(Communicator& link, const Collective& call, const std::vector<SegmentShape>& shapes,
                  bool in_place = false) {
  const CheckedCall checked(link, call, shapes, in_place);
  link.perform(checked.call());
  checked.expect_result();
}

inline void check_every_operation(Communicator& link, MeshAxes axes, const std::vector<SegmentShape>& shapes) {
  const int members = link.topology().group_size(axes);
  const auto call = [&](Operation operation, int root = 0, int receiver = Collective::everyone, Route route = {}) {
    return Collective{{}, Reduction::sum, axes, operation, root, receiver, route};
  };
  for (const Operation operation :
       {Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter, Operation::all_to_all}) {
    check(link, call(operation), shapes);
  }
  check(link, call(Operation::all_reduce), shapes, true);
  check(link, call(Operation::broadcast, members / 2), shapes, true);
  check(link, call(Operation::broadcast, members - 1), shapes);
  check(link, call(Operation::broadcast, members - 1, 0), shapes);
  check(link, call(Operation::broadcast, 0, 1 % members), shapes);
  check(link, call(Operation::broadcast, 0, 0), shapes);
  for (const int steps : {0, 1, -1, 2}) {
    check(link, call(Operation::permute, 0, Collective::everyone, Route::shift(steps)), shapes);
  }
  if (members == 3) check(link, call(Operation::permute, 0, Collective::everyone, Route::from({0, 2, 1})), shapes);
  if (members == 4) check(link, call(Operation::permute, 0, Collective::everyone, Route::from({2, 1, 3, 0})), shapes);
  link.perform(call(Operation::barrier));
}

}  // namespace test::collective_checks
