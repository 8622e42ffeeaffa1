// Decides how a product kernel is done on a GPU.
#pragma once

#include <cstdint>
#include <optional>

#include "weft/backend/cuda/cublas.hpp"
#include "weft/backend/cuda/entries.hpp"
#include "weft/plan/workspace.hpp"

namespace weft::detail::cuda {

/// At best cuBLASLt does all of it. Otherwise the product goes to scratch memory, and a map kernel finishes it.
class Product {
 public:
  /// Room for the result, and for a list of the addresses of the batch's matrices.
  static Index scratch_bytes(const PlanView& plan, const Kernel& kernel) {
    return result_bytes(kernel, Gemm(plan, kernel).result_type) +
           3 * list_length(kernel.domain.outer) * Index{sizeof(void*)};
  }

  /// `epilogue` is what cuBLASLt may do, if it can. `sample` is a call on any contents, which are not written.
  /// This may wait for the GPU.
  Product(const PlanView& plan, const Kernel& kernel, const std::optional<Gemm::Epilogue>& epilogue, bool tf32,
          const Blas& blas, const Call& sample)
      : gemm_(plan, kernel), epilogue_{gemm_.result_type}, list_offset_(result_bytes(kernel, gemm_.result_type)) {
    if (epilogue) {
      epilogue_ = *epilogue;
      choose(blas, tf32);
      if (blas_ && (!epilogue_.relu || relu_keeps_nan(blas, sample))) return;
      epilogue_ = {gemm_.result_type};
    }
    choose(blas, tf32);
  }

  void launch(const Entry& entry, const Call& call, const Blas& blas) const {
    void* const result = epilogue_.store >= 0 ? call.addresses[epilogue_.store] : call.scratch;
    is_listed_ ? launch_listed(entry, call, blas, result) : launch_strided(entry, call, blas, result);
    if (epilogue_.store < 0) entry.launch(call);
  }

 private:
  static Index result_bytes(const Kernel& kernel, DType type) {
    return round_up(kernel.domain.size() * size_of(type), 256);
  }

  void launch_listed(const Entry& entry, const Call& call, const Blas& blas, void* result) const {
    const BatchMap batch = gemm_.batch(call.addresses, result, epilogue_.type);
    auto** const list = reinterpret_cast<const void**>(static_cast<char*>(call.scratch) + list_offset_);
    const Index length = list_length(batch.count);
    entry.list(batch, list, call.stream);
    blas_->launch(blas, {list, list + length, list + 2 * length}, nullptr, nullptr, call.stream);
  }

  void launch_strided(const Entry& entry, const Call& call, const Blas& blas, void* result) const {
    const char* const bias =
        epilogue_.bias < 0 ? nullptr : static_cast<char*>(call.addresses[epilogue_.bias]) + epilogue_.bias_offset;
    for (Index i = 0; i < gemm_.calls; ++i) {
      const GemmAddresses at = gemm_.addresses(i, call.addresses, result, epilogue_.type);
      const void* const addend =
          epilogue_.addend < 0 ? nullptr
                               : gemm_.addresses(i, call.addresses, call.addresses[epilogue_.addend], epilogue_.type).d;
      blas_ ? blas_->launch(blas, at, bias, addend, call.stream) : entry.plain_gemm(gemm_.shape, at, call.stream);
    }
  }

  /// A batch that would take more than two strided calls takes one, on lists of addresses. Those allow no bias or
  /// addend.
  void choose(const Blas& blas, bool tf32) {
    const BlasProduct::Request strided{.type = gemm_.type,
                                       .result_type = epilogue_.type,
                                       .shape = gemm_.shape,
                                       .offset_bits = gemm_.offset_bits(),
                                       .listed = false,
                                       .bias = epilogue_.bias >= 0,
                                       .relu = epilogue_.relu,
                                       .tf32 = tf32};
    BlasProduct::Request listed = strided;
    listed.listed = true;
    listed.shape.count *= gemm_.calls;
    blas_ = gemm_.calls > 2 && !strided.bias && epilogue_.addend < 0 ? BlasProduct::plan(blas, listed) : std::nullopt;
    is_listed_ = blas_.has_value();
    if (!is_listed_) blas_ = BlasProduct::plan(blas, strided);
  }

  /// Weft's ReLU keeps a NaN, so that a diverging model shows. cuBLASLt does not say what its own does, so the chosen
  /// algorithm is tried once with a bias of NaN.
  bool relu_keeps_nan(const Blas& blas, const Call& sample) const {
    const Memory& memory = memory_of(current_device());
    const Index element_bytes = size_of(epilogue_.type);
    const Index bias_bytes = gemm_.shape.columns * element_bytes;
    Workspace bias;
    Workspace result;
    void* const nans = bias.reserve(bias_bytes, memory);
    void* const product = result.reserve(gemm_.calls * gemm_.shape.count * gemm_.shape.rows * bias_bytes, memory);
    check(cudaMemsetAsync(nans, 0xFF, bias_bytes, sample.stream), "trying an epilogue");
    blas_->launch(blas, gemm_.addresses(0, sample.addresses, product, epilogue_.type), nans, nullptr, sample.stream);
    std::uint64_t first = 0;
    memory.copy(&first, product, element_bytes);
    return first != 0;
  }

  Gemm gemm_;
  Gemm::Epilogue epilogue_;
  Index list_offset_;  ///< In the scratch memory.
  std::optional<BlasProduct> blas_;
  bool is_listed_ = false;
};

}  // namespace weft::detail::cuda
