// A planned product as strided batches of matrices.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>

#include "weft/backend/cuda/body.hpp"
#include "weft/ops/primitives/arithmetic.hpp"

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

/// Where the matrices of a batch start, if they are not evenly spaced.
struct BatchMap {
  GemmAddresses bases;
  Layout a_starts;
  Layout b_starts;
  Index element_bytes;  ///< Of the operands.
  Index result_bytes;   ///< Of each product.
  Index count;
};

/// The room for a list of `count` addresses. cuBLASLt wants each list aligned as it does a matrix.
constexpr Index list_length(Index count) { return round_up(count, 32); }

/// Writes the addresses of every left operand, then of every right one, then of every result.
template <class Address>
__global__ void list_kernel(const __grid_constant__ BatchMap batch, Address* list) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= batch.count) return;
  const Index length = list_length(batch.count);
  list[i] = static_cast<const char*>(batch.bases.a) + batch.a_starts.address(i) * batch.element_bytes;
  list[length + i] = static_cast<const char*>(batch.bases.b) + batch.b_starts.address(i) * batch.element_bytes;
  list[2 * length + i] = static_cast<const char*>(batch.bases.d) + i * batch.result_bytes;
}

template <class Address>
void launch_list(const BatchMap& batch, Address* list, cudaStream_t stream) {
  launch(list_kernel<Address>, ceil_div(batch.count, block_threads), block_threads, stream, batch, list);
}

/// Reads a product kernel. Its batch may take several strided calls, as the heads of attention do.
class Gemm {
 public:
  Gemm(const PlanView& plan, const Kernel& kernel) : plan_(plan), steps_(plan.steps_of(kernel)) {
    while (steps_[product_].code != Code::product) ++product_;
    const Instruction& product = steps_[product_];
    const auto [batch, rows, columns] = kernel.domain;
    type = steps_[product.a].type;
    result_type = product.type;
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

  GemmAddresses addresses(Index call, void* const* slots, void* result, DType stored_as) const {
    const Index first = call * call_step_;
    const Instruction& product = steps_[product_];
    return {element(slots[steps_[product.a].slot], a_starts_.address(first), type),
            element(slots[steps_[product.b].slot], b_starts_.address(first), type),
            element(result, first * shape.rows * shape.columns, stored_as)};
  }

  /// Every byte offset at which a matrix starts, ORed together.
  Index offset_bits() const {
    Index bits = calls * shape.count > 1 ? shape.rows * shape.columns : 0;
    for (const Layout& starts : {a_starts_, b_starts_}) {
      bits |= starts.offset;
      for (int i = 0; i < starts.digits; ++i) bits |= starts.strides[i];
    }
    return bits * size_of(type);
  }

  /// The whole batch, for a list of the addresses of its matrices.
  BatchMap batch(void* const* slots, void* result, DType stored_as) const {
    const Instruction& product = steps_[product_];
    return {{slots[steps_[product.a].slot], slots[steps_[product.b].slot], result},
            a_starts_,
            b_starts_,
            size_of(type),
            shape.rows * shape.columns * size_of(stored_as),
            calls * shape.count};
  }

  /// What cuBLASLt does after a product, and where the result goes.
  struct Epilogue {
    DType type;      ///< Of the result and the bias.
    int store = -1;  ///< The slot of the result; -1 for scratch memory.
    int bias = -1;   ///< Its slot, if there is one.
    Index bias_offset = 0;
    bool relu = false;
    int addend = -1;  ///< The slot of a whole matrix that is added, if there is one.
  };

  /// The rest of the kernel, if cuBLASLt can do all of it: widening to float, and then either a whole addend, or a bias
  /// and a ReLU after that. A 16-bit product is then rounded at most once, at the end.
  std::optional<Epilogue> epilogue() const {
    Epilogue found{result_type};
    int last = product_;
    int used = 3;
    const auto advance = [&](Code code, std::int64_t immediate) {
      const int reader = reader_of(last, code, immediate);
      if (reader < 0) return false;
      last = reader;
      ++used;
      return true;
    };
    if (advance(Code::cast, 0)) found.type = steps_[last].type;
    if (found.type != type && found.type != compute_type(type)) return std::nullopt;
    if (const int summand = last; advance(Code::apply, Registered<AddOp>::id)) {
      const Instruction& other = steps_[steps_[last].a == summand ? steps_[last].b : steps_[last].a];
      if (other.code != Code::load) return std::nullopt;
      const Layout& layout = plan_.layouts[other.layout];
      ++used;
      if (is_row_vector(layout)) {
        found.bias = other.slot;
        found.bias_offset = layout.offset * size_of(found.type);
        // The heuristic accepts a bias at any address, but its kernels can fault on one that is aligned to less.
        if (found.bias_offset % widest_access != 0) return std::nullopt;
        found.relu = advance(Code::apply, Registered<ReluOp>::id);
      } else if (layout.is_contiguous() && layout.offset == 0) {
        found.addend = other.slot;
      } else {
        return std::nullopt;
      }
    }
    const auto stores = std::count_if(steps_.begin(), steps_.end(), [](const auto& step) { return step.store >= 0; });
    if (used != std::ssize(steps_) || stores != 1) return std::nullopt;
    found.store = steps_[last].store;
    return found;
  }

  DType type;  ///< Of the operands.
  DType result_type;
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

  static void* element(void* base, Index index, DType element_type) {
    return static_cast<char*>(base) + index * size_of(element_type);
  }

  int reader_of(int value, Code code, std::int64_t immediate) const {
    for (int i = value + 1; i < std::ssize(steps_); ++i) {
      const Instruction& step = steps_[i];
      if (step.code == code && step.immediate == immediate && (step.a == value || step.b == value)) return i;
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
