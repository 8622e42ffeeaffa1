// A planned product as strided batches of matrices.
#pragma once

#include <algorithm>
#include <numeric>

#include "weft/backend/cuda/body.hpp"
#include "weft/graph/primitives/arithmetic.hpp"

namespace weft::detail::cuda {

struct Strides {
  Index batch = 0;
  Index row = 0;
  Index column = 0;
};

/// `count` products of [rows, depth] by [depth, columns] at even strides.
struct GemmShape {
  Index count = 1;
  Index rows = 1;
  Index columns = 1;
  Index depth = 1;
  Strides a;
  Strides b;
  Strides d;
};

struct GemmAddresses {
  const void* a;
  const void* b;
  void* d;
};

/// Reads a product kernel. Its batch may take several strided calls, as the heads of attention do.
class Gemm {
 public:
  Gemm(const PlanView& plan, const Kernel& kernel) : plan_(plan), steps_(plan.steps_of(kernel)) {
    while (steps_[product_].code != Code::product) ++product_;
    const Instruction& product = steps_[product_];
    const auto [batch, rows, columns] = kernel.domain;
    type = product.type;
    shape = {1, rows, columns, product.immediate, {}, {}, {0, columns, 1}};
    a_starts_ = split(product.a, rows, shape.depth, shape.a);
    b_starts_ = split(product.b, shape.depth, columns, shape.b);

    // Within a run both operands step evenly. They may also do so from run to run, which can take fewer calls.
    const Index run = std::gcd(a_starts_.longest_run(), b_starts_.longest_run());
    const bool across = batch / run > run && a_starts_.starts_of_runs_of(run).digits == 1 &&
                        b_starts_.starts_of_runs_of(run).digits == 1;
    const Index step = across ? run : 1;
    call_step_ = across ? 1 : run;
    shape.count = across ? batch / run : run;
    calls = batch / shape.count;
    shape.d.batch = step * rows * columns;
    if (shape.count > 1) {
      shape.a.batch = a_starts_.address(step) - a_starts_.offset;
      shape.b.batch = b_starts_.address(step) - b_starts_.offset;
    }
  }

  GemmAddresses addresses(Index call, void* const* slots, void* result) const {
    const Index first = call * call_step_;
    const Instruction& product = steps_[product_];
    return {element(slots[steps_[product.a].slot], a_starts_.address(first)),
            element(slots[steps_[product.b].slot], b_starts_.address(first)),
            element(result, first * shape.rows * shape.columns)};
  }

  /// What follows the product, if cuBLASLt can do all of it.
  struct Epilogue {
    int store = -1;  ///< The slot of the one result; -1 if the kernel does anything else.
    const void* bias = nullptr;
    bool relu = false;
  };

  /// A bias is matched only for float and double, since a half product is rounded before its bias is added.
  Epilogue epilogue(void* const* slots) const {
    Epilogue found;
    int last = product_;
    int used = 3;
    if (const int sum = reader_of<AddOp>(last); sum >= 0 && type == compute_type(type)) {
      const Instruction& bias = steps_[steps_[sum].a == last ? steps_[sum].b : steps_[sum].a];
      if (bias.code != Code::load || !is_row_vector(plan_.layouts[bias.layout])) return {};
      found.bias = element(slots[bias.slot], plan_.layouts[bias.layout].offset);
      last = sum;
      used += 2;
    }
    if (const int relu = reader_of<ReluOp>(last); relu >= 0) {
      found.relu = true;
      last = relu;
      ++used;
    }
    const auto stores = std::count_if(steps_.begin(), steps_.end(), [](const auto& step) { return step.store >= 0; });
    if (used != std::ssize(steps_) || stores != 1) return {};
    found.store = steps_[last].store;
    return found;
  }

  DType type;
  GemmShape shape;
  Index calls;

 private:
  Layout split(int operand, Index rows, Index columns, Strides& strides) const {
    const Layout& layout = plan_.layouts[steps_[operand].layout];
    const Layout row_starts = layout.starts_of_runs_of(columns);
    strides.column = layout.stride_within_runs_of(columns);
    strides.row = row_starts.stride_within_runs_of(rows);
    return row_starts.starts_of_runs_of(rows);
  }

  void* element(void* base, Index index) const { return static_cast<char*>(base) + index * size_of(type); }

  template <class Op>
  int reader_of(int value) const {
    for (int i = value + 1; i < std::ssize(steps_); ++i) {
      const Instruction& step = steps_[i];
      if (step.code == Code::apply && step.immediate == Enrolled<Op>::id && (step.a == value || step.b == value))
        return i;
    }
    return -1;
  }

  bool is_row_vector(const Layout& layout) const {
    Layout expected{layout.offset};
    expected.append(calls * shape.count * shape.rows, 0);
    expected.append(shape.columns, 1);
    return layout == expected;
  }

  PlanView plan_;
  std::span<const Instruction> steps_;
  int product_ = 0;
  Layout a_starts_;
  Layout b_starts_;
  Index call_step_;
};

}  // namespace weft::detail::cuda
