// The rules of cuBLASLt's heuristic and of its matmul.
#include "matmul.hpp"

#include <algorithm>
#include <bit>

#include "arena.hpp"
#include "driver.hpp"
#include "numbers.hpp"
#include "stream.hpp"

namespace weft::simulator::detail {
namespace {

constexpr auto invalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr auto unsupported = CUBLAS_STATUS_NOT_SUPPORTED;

/// The heuristic offers algorithms for a bias at any address, but their kernels may load it 16 bytes at a time.
constexpr std::uint64_t least_bias_alignment = 16;

/// What the heuristic was told when it chose an algorithm. A matmul with that algorithm must keep to all of it.
struct Algorithm {
  cublasLtMatmulPreferenceOpaque_t promises;
  std::uint64_t bias_alignment;
  std::uint32_t epilogue;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

std::uintptr_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

void check_layout(const char* name, const Layout& layout, std::int32_t batches) {
  require(layout.rows > 0 && layout.columns > 0 && layout.batches > 0, invalid, name, " is empty");
  require(std::cmp_greater_equal(layout.leading, layout.rows), invalid, "the leading dimension of ", name, " is ",
          layout.leading, ", less than its ", layout.rows, " rows");
  require(layout.batches == batches, invalid, name, " has ", layout.batches, " batches and D has ", batches);
  require(layout.batch_stride >= 0, unsupported, name, " has a negative batch stride");
}

std::pair<std::uint64_t, std::uint64_t> shape(const Layout& layout, std::int32_t transpose) {
  require(transpose == CUBLAS_OP_N || transpose == CUBLAS_OP_T, invalid, "unknown transposition");
  return transpose == CUBLAS_OP_T ? std::pair(layout.columns, layout.rows) : std::pair(layout.rows, layout.columns);
}

Matmul check_problem(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const std::array<Layout*, 4>& layouts) {
  require(descriptor(handle).device == host_thread.device, invalid, "the handle was created on another device");
  const auto [a, b, c, d] = layouts;
  const Matmul matmul{descriptor(desc), {descriptor(a)}, {descriptor(b)}, {descriptor(c)}, {descriptor(d)}};
  for (const auto& [name, layout] : {std::pair("A", a), {"B", b}, {"C", c}, {"D", d}}) {
    check_layout(name, *layout, d->batches);
    require(layout->batch_mode == d->batch_mode, unsupported, name, " and D differ in their batch mode");
  }
  const auto [m, k] = shape(*a, desc->transpose_a);
  const auto [b_rows, n] = shape(*b, desc->transpose_b);
  require(k == b_rows && m == d->rows && n == d->columns && m == c->rows && n == c->columns, invalid,
          "the shapes disagree: op(A) is ", m, " x ", k, ", op(B) ", b_rows, " x ", n, ", C ", c->rows, " x ",
          c->columns, " and D ", d->rows, " x ", d->columns);
  const bool wide = desc->compute == CUBLAS_COMPUTE_64F;
  require(a->type == b->type && c->type == d->type && wide == (a->type == CUDA_R_64F) &&
              (d->type == a->type || (!wide && d->type == CUDA_R_32F)) &&
              desc->scale == (wide ? CUDA_R_64F : CUDA_R_32F),
          unsupported, "no such combination of matrix, compute and scale types");
  constexpr std::array<std::uint32_t, 6> epilogues{CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS,
                                                   CUBLASLT_EPILOGUE_RELU,    CUBLASLT_EPILOGUE_RELU_BIAS,
                                                   CUBLASLT_EPILOGUE_GELU,    CUBLASLT_EPILOGUE_GELU_BIAS};
  require(std::ranges::count(epilogues, desc->epilogue) == 1, invalid, "unknown epilogue ", desc->epilogue);
  require(d->batch_mode == CUBLASLT_BATCH_MODE_STRIDED || desc->epilogue == CUBLASLT_EPILOGUE_DEFAULT, unsupported,
          "arrays of pointers take no epilogue");
  return matmul;
}

Algorithm choose(const Matmul& matmul, cublasLtMatmulPreferenceOpaque_t promises) {
  const Algorithms offered = machine().config.algorithms;
  const bool plain = matmul.desc.epilogue == CUBLASLT_EPILOGUE_DEFAULT;
  if (offered == Algorithms::none || (offered == Algorithms::without_epilogue && !plain)) decline(unsupported);
  for (const std::uint32_t alignment : promises.alignments) {
    require(std::has_single_bit(alignment), invalid, "the alignment ", alignment, " is not a power of two");
  }
  // Every matmul overwrites its workspace, so a small one keeps tests fast.
  promises.workspace_bytes = std::min<std::uint64_t>(promises.workspace_bytes, 4096);
  const std::uint64_t bias_alignment = std::uint64_t{1} << std::countr_zero(address(matmul.desc.bias) | 256);
  return {promises, std::max(bias_alignment, least_bias_alignment), matmul.desc.epilogue};
}

/// The address ranges of the columns, since views may interleave without overlapping.
using Ranges = std::vector<std::pair<std::uintptr_t, std::uintptr_t>>;

Ranges check_operand(const char* name, const Matrix& matrix, std::uint64_t alignment) {
  const auto& [layout, data] = matrix;
  const std::size_t element = layout.element_bytes();
  const std::size_t bytes = layout.index(layout.batches - 1, layout.rows, layout.columns - 1) * element;
  require(reachable(data, 1, host_thread.device), invalid, name, " is not in the current device's memory");
  require(reachable(data, bytes, host_thread.device), invalid, name, " spans ", bytes, " bytes with leading dimension ",
          layout.leading, ", which runs past the end of its allocation");
  alignment = std::max(alignment, element);
  require(address(data) % alignment == 0, unsupported, name, " is not aligned to the ", alignment,
          " bytes that the algorithm was chosen for");
  Ranges ranges;
  for (std::int32_t batch = 0; batch < layout.batches; ++batch) {
    for (std::size_t column = 0; column < layout.columns; ++column) {
      const std::uintptr_t first = address(data) + (layout.index(batch, 0, column) * element);
      ranges.emplace_back(first, first + (layout.rows * element));
    }
  }
  return ranges;
}

void check_memory(const Matmul& matmul, const Algorithm& algorithm, const void* workspace, std::size_t bytes) {
  const auto& [workspace_needed, reductions, alignments] = algorithm.promises;
  require(bytes >= workspace_needed, invalid, "the algorithm needs a workspace of ", workspace_needed, " bytes");
  require(bytes == 0 || (reachable(workspace, bytes, host_thread.device) && address(workspace) % 256 == 0), invalid,
          "the workspace is not ", bytes, " bytes of the current device's memory, aligned to 256");
  Ranges written = check_operand("D", matmul.d, alignments[3]);
  if (bytes > 0) written.emplace_back(address(workspace), address(workspace) + bytes);
  std::ranges::sort(written);
  const auto collide = [](const auto& low, const auto& high) { return low.second > high.first; };
  require(std::ranges::adjacent_find(written, collide) == written.end(), invalid, "D overlaps itself or the workspace");

  const auto check_input = [&](const char* name, const Matrix& matrix, std::uint64_t alignment) {
    const Ranges read = check_operand(name, matrix, alignment);
    if (&matrix == &matmul.c && matrix.data == matmul.d.data && matrix.layout == matmul.d.layout) return;
    for (const auto& [first, last] : read) {
      const auto next = std::ranges::upper_bound(written, first, {}, &Ranges::value_type::second);
      require(next == written.end() || next->first >= last, invalid, name, " overlaps D or the workspace");
    }
  };
  check_input("A", matmul.a, alignments[0]);
  check_input("B", matmul.b, alignments[1]);
  if (matmul.beta != 0) check_input("C", matmul.c, alignments[2]);
  if (!matmul.desc.has(CUBLASLT_EPILOGUE_BIAS)) return;
  const Layout& d = matmul.d.layout;
  check_input("the bias", {{d.type, d.rows, 1, d.leading}, matmul.desc.bias}, algorithm.bias_alignment);
}

/// Runs a batch whose operands are arrays of pointers, which can be read only now, as separate products.
void multiply_each(const Matmul& batch, const Algorithm& algorithm, int device, void* workspace, std::size_t bytes) {
  // The checks speak of the calling thread, and any thread may be running this work.
  const HostThread caller = std::exchange(host_thread, {device, cudaSuccess, "cublasLtMatmul"});
  try {
    for (std::size_t i = 0; std::cmp_less(i, batch.d.layout.batches); ++i) {
      Matmul one = batch;
      for (Matrix* matrix : {&one.a, &one.b, &one.c, &one.d}) {
        if (matrix->data != nullptr) matrix->data = load<const void*>(matrix->data, i);
        matrix->layout.batches = 1;
      }
      check_memory(one, algorithm, workspace, bytes);
      multiply(one, const_cast<void*>(one.d.data));
    }
  } catch (const Refusal<cublasStatus_t>&) {
    fault(device, cudaErrorIllegalAddress, "a product was given a bad array of pointers");
  }
  host_thread = caller;
}

/// Products that differ in any of these may have different kernels.
std::string kernel_name(const Matmul& matmul) {
  const Layout& d = matmul.d.layout;
  return text("matmul ", matmul.a.layout.type, " ", d.type, " ", d.rows, " ", d.columns, " ", matmul.depth(), " ",
              matmul.desc.transpose_a, matmul.desc.transpose_b, " ", matmul.desc.epilogue);
}

double read_scale(const void* scale, cudaDataType_t type) {
  const Allocation* owner = find_allocation(scale);
  require(scale != nullptr && (owner == nullptr || owner->pinned), invalid, "alpha and beta must be on the host");
  return type == CUDA_R_64F ? load<double>(scale) : static_cast<double>(load<float>(scale));
}

}  // namespace
}  // namespace weft::simulator::detail

using namespace weft::simulator::detail;

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc,
                                              cublasLtMatrixLayout_t a_layout, cublasLtMatrixLayout_t b_layout,
                                              cublasLtMatrixLayout_t c_layout, cublasLtMatrixLayout_t d_layout,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t results[], int* returned) {
  return cublas_call(__func__, [&] {
    *returned = 0;
    require(requested > 0, invalid, "no algorithm was requested");
    const Matmul matmul = check_problem(handle, desc, {a_layout, b_layout, c_layout, d_layout});
    const Algorithm algorithm = choose(matmul, descriptor(preference));
    results[0] = {{}, algorithm.promises.workspace_bytes, CUBLAS_STATUS_SUCCESS, 1, {}};
    store(&results[0].algo, 0, algorithm);
    *returned = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algo, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  return cublas_call(__func__, [&] {
    Matmul matmul = check_problem(handle, desc, {a_layout, b_layout, c_layout, d_layout});
    matmul.a.data = a;
    matmul.b.data = b;
    matmul.c.data = c;
    matmul.d.data = d;
    matmul.alpha = read_scale(alpha, desc->scale);
    matmul.beta = read_scale(beta, desc->scale);
    const Algorithm algorithm = algo != nullptr ? load<Algorithm>(algo) : choose(matmul, {});
    require(algorithm.epilogue == desc->epilogue, unsupported, "the heuristic did not choose this algorithm for ",
            "this epilogue");
    const bool strided = d_layout->batch_mode == CUBLASLT_BATCH_MODE_STRIDED;
    if (strided) check_memory(matmul, algorithm, workspace, workspace_bytes);
    require(strided || (address(a) | address(b) | address(d)) % 16 == 0, unsupported,
            "an array of pointers is not aligned to 16 bytes");
    load_kernel(kernel_name(matmul));
    matmul.reduces_in_output_type = (algorithm.promises.reductions &
                                     (CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE)) != 0;
    matmul.relu_keeps_nan = machine().config.relu_keeps_nan;
    Stream& target = resolve(stream);
    require(target.device == host_thread.device, invalid, "the stream is on another device");
    enqueue(target, [=, device = target.device] {
      std::fill_n(static_cast<std::byte*>(workspace), algorithm.promises.workspace_bytes, std::byte{0xff});
      strided ? multiply(matmul, d) : multiply_each(matmul, algorithm, device, workspace, workspace_bytes);
    });
    ++machine().counters.matmuls;
    ++machine().counters.epilogues[static_cast<cublasLtEpilogue_t>(desc->epilogue)];
  });
}
