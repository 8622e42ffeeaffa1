// Failures on a GPU. A kernel cannot throw, so it notes a fault, which stops the step's updates. The host reads the
// notes once the last kernel that can fail is over, and throws.
#pragma once

#include <cstdint>

#include "weft/core/attributes.hpp"
#include "weft/core/shape.hpp"
#include "weft/runtime/cuda/handles.hpp"

namespace weft {
namespace detail::cuda {

/// A step has one for itself, and then one for each launch that can fail. All bits set means that all is well.
struct Fault {
  using Word = unsigned long long;

  /// Each half of the offending value, under its position: the minimum of both comes from the first offender.
  Word low;
  Word high;

  /// In the step's own record, the first word is the permit to update.
  WEFT_INLINE int* permit() { return reinterpret_cast<int*>(&low); }

  bool is_noted() const { return low != ~Word{0} || high != ~Word{0}; }
  Index position() const { return static_cast<Index>(low >> 32); }
  std::int64_t value() const { return static_cast<std::int64_t>(high << 32 | (low & 0xFFFFFFFF)); }
};

}  // namespace detail::cuda

/// What a GPU kernel that can fail gets, to report that with.
class GpuFault {
 public:
  GpuFault() = default;
  GpuFault(detail::cuda::Fault* step, detail::cuda::Fault* own) : step_(step), own_(own) {}

  /// Of all the reports of one launch, the host throws for the one with the lowest position.
  __device__ void report(Index position, std::int64_t value = 0) const {
    using Word = detail::cuda::Fault::Word;
    const auto first = static_cast<Word>(position < UINT32_MAX ? position : UINT32_MAX - 1) << 32;
    atomicMin(&own_->low, first | (static_cast<Word>(value) & 0xFFFFFFFF));
    atomicMin(&own_->high, first | static_cast<Word>(value) >> 32);
    atomicExch(step_->permit(), 0);
  }

  /// Whether this launch or an earlier one of the step has reported.
  __device__ bool has_step_failed() const {
    return step_ != nullptr && *static_cast<volatile int*>(step_->permit()) == 0;
  }

 private:
  detail::cuda::Fault* step_ = nullptr;
  detail::cuda::Fault* own_ = nullptr;
};

}  // namespace weft
