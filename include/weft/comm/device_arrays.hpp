// What a collective outside a compiled function needs of a GPU, so that tensors there do not pass through the host. It
// is an interface because the code that calls it is also compiled without CUDA.
#pragma once

#include "weft/comm/communicator.hpp"
#include "weft/runtime/memory.hpp"

namespace weft::detail {

/// A matrix whose elements are runs of `run_bytes` bytes.
struct RunMatrix {
  Index rows;
  Index columns;
  Index run_bytes;

  Index bytes() const { return rows * columns * run_bytes; }
  /// Whether it and its transpose have the same bytes in the same order.
  bool is_flat() const { return rows == 1 || columns == 1 || bytes() == 0; }
};

class DeviceArrays {
 public:
  /// That of the replica's GPU.
  virtual const Memory& memory() const = 0;

  /// As `Communicator::perform` for a sum of floats, but it divides by the size of the group before it rounds to the
  /// segments' types.
  virtual void perform_mean(const Collective& call) = 0;

  /// Enqueues the transpose of `from` into `to`, after the GPU's earlier work. Both are in `memory()`.
  virtual void transpose(const void* from, void* to, const RunMatrix& matrix) = 0;

 protected:
  ~DeviceArrays() = default;
};

}  // namespace weft::detail
