// Row-major products through cuBLASLt, which is column-major: it is asked for transpose(B) transpose(A).
#pragma once

#include <cublasLt.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "weft/backend/cuda/gemm.hpp"
#include "weft/runtime/cuda/memory.hpp"

namespace weft::detail::cuda {

inline void check(cublasStatus_t status, std::string_view doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail("cuBLASLt failed while ", doing, ": ", cublasLtGetStatusString(status), " (", cublasLtGetStatusName(status),
       ")");
}

/// A handle, and the scratch memory of one stream.
class Blas {
 public:
  static constexpr std::size_t scratch_bytes = 32 << 20;

  explicit Blas(const Memory& memory) : scratch_(Buffer::allocate(scratch_bytes, memory)) {
    cublasLtHandle_t handle = nullptr;
    check(cublasLtCreate(&handle), "starting");
    handle_.reset(handle);
  }

  cublasLtHandle_t handle() const { return handle_.get(); }
  void* scratch() const { return scratch_.buffer->data(); }

 private:
  Buffer::Reference scratch_;
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
};

/// One product's descriptors and algorithm. The algorithm is the heuristic's first, never the winner of a timing, so
/// that results repeat.
class BlasProduct {
 public:
  struct Request {
    DType type;
    DType result_type;
    GemmShape shape;
    Index offset_bits;  ///< Every byte offset of a matrix within its tensor, ORed together.
    bool listed;        ///< Whether it is given lists of the matrices' addresses, and ignores the batch strides.
    bool bias;
    bool relu;
    bool tf32;
  };

  /// Nothing, if cuBLASLt has no algorithm for it.
  static std::optional<BlasProduct> plan(const Blas& blas, const Request& request) {
    const GemmShape& shape = request.shape;
    if (!is_float(request.type) || shape.count > most_batches) return std::nullopt;
    if (request.listed && !takes_lists) return std::nullopt;
    BlasProduct product(request);
    if (!product.choose_algorithm(blas, request)) return std::nullopt;
    return product;
  }

  /// The bias, if the request had one, is aligned as tensors are. An `addend` lies as the result does, and may be it.
  void launch(const Blas& blas, const GemmAddresses& at, const void* bias, const void* addend,
              cudaStream_t stream) const {
    if (bias != nullptr) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    static constexpr float singles[] = {1, 0};
    static constexpr double doubles[] = {1, 0};
    const void* const one = type_ == DType::f64 ? static_cast<const void*>(doubles) : singles;
    const void* const zero = type_ == DType::f64 ? static_cast<const void*>(doubles + 1) : singles + 1;
    check(cublasLtMatmul(blas.handle(), operation_.get(), one, at.b, b_.get(), at.a, a_.get(),
                         addend != nullptr ? one : zero, addend != nullptr ? addend : at.d, d_.get(), at.d, d_.get(),
                         &algorithm_, blas.scratch(), Blas::scratch_bytes, stream),
          "multiplying matrices");
  }

 private:
  using Matrix = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
  static constexpr Index most_batches = INT32_MAX;
  static constexpr bool takes_lists = CUBLAS_VERSION >= 120900;

  explicit BlasProduct(const Request& request) : type_(request.type) {
    const bool wide = type_ == DType::f64;
    const cublasComputeType_t single =
        request.tf32 && type_ == DType::f32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    cublasLtMatmulDesc_t operation = nullptr;
    check(cublasLtMatmulDescCreate(&operation, wide ? CUBLAS_COMPUTE_64F : single, wide ? CUDA_R_64F : CUDA_R_32F),
          "describing a product");
    operation_.reset(operation);

    const GemmShape& shape = request.shape;
    const auto operand = [&](cublasLtMatmulDescAttributes_t which, Index rows, Index columns, const Strides& strides) {
      const bool row_major = columns == 1 || strides.column == 1;
      set(which, std::int32_t{row_major ? CUBLAS_OP_N : CUBLAS_OP_T});
      return row_major ? describe(request, type_, columns, rows, strides.row, strides.batch)
                       : describe(request, type_, rows, columns, strides.column, strides.batch);
    };
    b_ = operand(CUBLASLT_MATMUL_DESC_TRANSA, shape.depth, shape.columns, shape.b);
    a_ = operand(CUBLASLT_MATMUL_DESC_TRANSB, shape.rows, shape.depth, shape.a);
    d_ = describe(request, request.result_type, shape.columns, shape.rows, shape.d.row, shape.d.batch);

    const cublasLtEpilogue_t biased = request.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<std::uint32_t>(request.bias ? biased : CUBLASLT_EPILOGUE_DEFAULT));
  }

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, Value value) const {
    cuda::check(cublasLtMatmulDescSetAttribute(operation_.get(), attribute, &value, sizeof value),
                "describing a product");
  }

  static cudaDataType_t data_type(DType type) {
    if (type == DType::f16) return CUDA_R_16F;
    if (type == DType::bf16) return CUDA_R_16BF;
    return type == DType::f32 ? CUDA_R_32F : CUDA_R_64F;
  }

  /// A column-major matrix. With one column its `leading` stride means nothing, but must still be legal.
  static Matrix describe(const Request& request, DType type, Index rows, Index columns, Index leading,
                         Index batch_stride) {
    cublasLtMatrixLayout_t layout = nullptr;
    check(cublasLtMatrixLayoutCreate(&layout, data_type(type), rows, columns, columns == 1 ? rows : leading),
          "describing a matrix");
    Matrix matrix(layout);
    const auto set_batch = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      check(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value), "describing a batch");
    };
    set_batch(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(request.shape.count));
    if (!request.listed) set_batch(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{batch_stride});
#if CUBLAS_VERSION >= 120900
    if (request.listed) set_batch(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, std::uint32_t{CUBLASLT_BATCH_MODE_POINTER_ARRAY});
#endif
    return matrix;
  }

  bool choose_algorithm(const Blas& blas, const Request& request) {
    cublasLtMatmulPreference_t preference = nullptr;
    check(cublasLtMatmulPreferenceCreate(&preference), "choosing an algorithm");
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value), "choosing an algorithm");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{Blas::scratch_bytes});
    // Otherwise partial sums of halves may be added as halves.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    // The heuristic assumes 256 bytes unless it is told otherwise, and judges the bias by its address. It is promised
    // only what every tensor has, so that the algorithm serves any addresses.
    const Index bits = request.offset_bits | widest_access;
    if (request.bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<char*>(blas.scratch()) + widest_access);
    for (const auto matrix : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                              CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(matrix, static_cast<std::uint32_t>(bits & -bits));
    }

    cublasLtMatmulHeuristicResult_t result{};
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(blas.handle(), operation_.get(), b_.get(), a_.get(),
                                                                 d_.get(), d_.get(), preference, 1, &result, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    check(status, "choosing an algorithm");
    algorithm_ = result.algo;
    return found > 0 && result.state == CUBLAS_STATUS_SUCCESS;
  }

  DType type_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  Matrix a_;
  Matrix b_;
  Matrix d_;
  cublasLtMatmulAlgo_t algorithm_{};
};

}  // namespace weft::detail::cuda
