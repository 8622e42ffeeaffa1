// The switches of the CUDA back end, which hold for the whole process.
#pragma once

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "weft/core/error.hpp"

namespace weft {

struct CudaOptions {
  /// Replays each step as a CUDA graph. It starts false if `WEFT_CUDA_GRAPHS` is 0.
  bool capture = true;
  /// Lets float products and convolutions use tensor cores, which round their inputs to 10 bits of mantissa.
  bool tf32 = false;

  bool operator==(const CudaOptions&) const = default;
};

namespace detail::cuda {

inline std::atomic<CudaOptions>& options() {
  static std::atomic<CudaOptions> current = [] {
    const char* const setting = std::getenv("WEFT_CUDA_GRAPHS");  // NOLINT(concurrency-mt-unsafe): Weft never sets it
    const std::string_view graphs = setting != nullptr ? setting : "";
    if (!graphs.empty() && graphs != "0" && graphs != "1")
      fail("WEFT_CUDA_GRAPHS is \"", graphs, "\", but must be 0 or 1");
    return CudaOptions{graphs != "0", false};
  }();
  return current;
}

}  // namespace detail::cuda

inline CudaOptions cuda_options() { return detail::cuda::options(); }

/// Applies from the next call of a compiled function. Do not change them while a strategy is running one.
inline void set_cuda_options(const CudaOptions& options) { detail::cuda::options() = options; }

}  // namespace weft
