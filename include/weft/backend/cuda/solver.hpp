// cuSOLVER and cuBLAS for one thread on one GPU, on column-major matrices with no gaps between their columns.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <map>
#include <string_view>
#include <type_traits>

#include "weft/backend/cuda/cublas.hpp"
#include "weft/plan/workspace.hpp"
#include "weft/runtime/cuda/memory.hpp"

namespace weft::detail::cuda {

inline void check(cusolverStatus_t status, std::string_view doing) {
  if (status != CUSOLVER_STATUS_SUCCESS)
    fail("cuSOLVER failed while ", doing, ", with status ", static_cast<int>(status));
}

/// The one of two functions that is for `T`.
template <class T>
constexpr auto for_type(auto of_float, auto of_double) {
  if constexpr (std::is_same_v<T, float>) {
    return of_float;
  } else {
    return of_double;
  }
}

/// Every call is put on the GPU's one stream, in whose order its memory is allocated too.
class Solver {
 public:
  explicit Solver(int device) : memory_(memory_of(device)) {
    cusolverDnHandle_t solver = nullptr;
    check(cusolverDnCreate(&solver), "starting");
    solver_.reset(solver);
    cublasHandle_t blas = nullptr;
    check(cublasCreate(&blas), "starting");
    blas_.reset(blas);
    check(cusolverDnSetStream(solver, DeviceStream::of(device).get()), "choosing a stream");
    check(cublasSetStream(blas, DeviceStream::of(device).get()), "choosing a stream");
  }

  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  /// Destroying a handle waits for the whole GPU.
  ~Solver() {
    DeviceStream::call_when_quiet([&] {
      solver_.reset();
      blas_.reset();
    });
  }

  static Solver& of_this_thread() {
    thread_local std::map<int, Solver> solvers;
    const int device = current_device();
    return solvers.try_emplace(device, device).first->second;
  }

  /// Memory for the caller, which lasts until it asks again.
  template <class T>
  T* room(Index count) {
    return reinterpret_cast<T*>(room_.reserve(count * Index{sizeof(T)}, memory_));
  }

  /// On the GPU, the status of the last factorization. It is 0 unless that broke down.
  int* info() { return reinterpret_cast<int*>(info_.reserve(sizeof(int), memory_)); }

  /// to = own * from + mirrored * from', of `rows` by `columns`. With a weight of 0, a term is not read.
  template <class T>
  void combine(int rows, int columns, T own, T mirrored, const T* from, T* to) {
    const auto geam = for_type<T>(cublasSgeam, cublasDgeam);
    check(geam(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, rows, columns, &mirrored, from, columns, &own, from, rows, to,
               rows),
          "transposing a matrix");
  }

  /// Changes `b`, of `rows` by `size`, into the x with x op(a) = b.
  template <class T>
  void solve_from_right(cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal, int rows, int size,
                        const T* a, T* b) {
    const T one = 1;
    check(for_type<T>(cublasStrsm, cublasDtrsm)(blas_.get(), CUBLAS_SIDE_RIGHT, fill, op, diagonal, rows, size, &one, a,
                                                size, b, rows),
          "solving with a triangle");
  }

  /// Leaves U in the upper triangle, and anything in the rest.
  template <class T>
  void cholesky(int size, T* a) {
    constexpr auto fill = CUBLAS_FILL_MODE_UPPER;
    const auto [work, count] =
        work_for<T>(for_type<T>(cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize), fill, size, a, size);
    check(for_type<T>(cusolverDnSpotrf, cusolverDnDpotrf)(solver_.get(), fill, size, a, size, work, count, info()),
          "factoring a matrix");
  }

  /// The swaps are counted from 1.
  template <class T>
  void lu(int size, T* a, int* swaps) {
    T* const work =
        work_for<T>(for_type<T>(cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize), size, size, a, size).first;
    check(for_type<T>(cusolverDnSgetrf, cusolverDnDgetrf)(solver_.get(), size, size, a, size, work, swaps, info()),
          "factoring a matrix");
  }

  /// Leaves R in the upper triangle, and Householder's reflections below it and in `weights`.
  template <class T>
  void reflect(int rows, int columns, T* a, T* weights) {
    const auto [work, count] =
        work_for<T>(for_type<T>(cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize), rows, columns, a, rows);
    check(for_type<T>(cusolverDnSgeqrf, cusolverDnDgeqrf)(solver_.get(), rows, columns, a, rows, weights, work, count,
                                                          info()),
          "factoring a matrix");
  }

  /// Changes those reflections into Q.
  template <class T>
  void expand(int rows, int columns, T* a, const T* weights) {
    const auto [work, count] = work_for<T>(for_type<T>(cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize), rows,
                                           columns, columns, a, rows, weights);
    check(for_type<T>(cusolverDnSorgqr, cusolverDnDorgqr)(solver_.get(), rows, columns, columns, a, rows, weights, work,
                                                          count, info()),
          "factoring a matrix");
  }

  template <class T>
  void eigenvectors(int size, T* a, T* values) {
    constexpr auto job = CUSOLVER_EIG_MODE_VECTOR;
    constexpr auto fill = CUBLAS_FILL_MODE_LOWER;
    const auto [work, count] = work_for<T>(for_type<T>(cusolverDnSsyevd_bufferSize, cusolverDnDsyevd_bufferSize), job,
                                           fill, size, a, size, values);
    check(for_type<T>(cusolverDnSsyevd, cusolverDnDsyevd)(solver_.get(), job, fill, size, a, size, values, work, count,
                                                          info()),
          "finding eigenvalues");
  }

 private:
  /// As much memory as `query` asks for, and its number of elements.
  template <class T>
  std::pair<T*, int> work_for(auto query, auto... arguments) {
    int count = 0;
    check(query(solver_.get(), arguments..., &count), "sizing its workspace");
    return {reinterpret_cast<T*>(work_.reserve(std::max(count, 1) * Index{sizeof(T)}, memory_)), count};
  }

  const Memory& memory_;
  Workspace room_;
  Workspace work_;
  Workspace info_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> solver_;
  Owned<cublasHandle_t, cublasDestroy> blas_;
};

}  // namespace weft::detail::cuda
