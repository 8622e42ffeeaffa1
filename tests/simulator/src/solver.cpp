// The stand-ins for cuSOLVER and for cuBLAS's triangular solves: LAPACK's unblocked algorithms, on column-major
// matrices. They spoil whatever the documentation lets the real ones use as workspace, and no graph may capture them.
#include <cusolverDn.h>
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "arena.hpp"
#include "stream.hpp"

struct cublasContext {
  int device = 0;
  cudaStream_t stream = nullptr;
};

struct cusolverDnContext : cublasContext {};

namespace weft::simulator::detail::solver {
namespace {

template <class Handle>
struct Codes {
  static constexpr auto invalid = CUBLAS_STATUS_INVALID_VALUE;
  static constexpr auto failed = CUBLAS_STATUS_EXECUTION_FAILED;
};

template <>
struct Codes<cusolverDnContext> {
  static constexpr auto invalid = CUSOLVER_STATUS_INVALID_VALUE;
  static constexpr auto failed = CUSOLVER_STATUS_EXECUTION_FAILED;
};

template <class Handle>
auto& live() {
  return global<Handles<Handle, Codes<Handle>::invalid>>();
}

template <class Handle>
auto call(const char* name, const std::function<void()>& body) {
  return enter<std::remove_const_t<decltype(Codes<Handle>::invalid)>>(
      name, body, [](cudaError_t /*error*/) { return Codes<Handle>::failed; });
}

template <class T>
struct Matrix {
  T* elements;
  int rows;
  int columns;
  int leading = rows;

  T& operator()(int row, int column = 0) const { return elements[row + std::ptrdiff_t{column} * leading]; }
  bool is_valid(int device) const {
    return leading >= rows && reachable(elements, sizeof(T) * (std::size_t(columns - 1) * leading + rows), device);
  }
};

/// Queues `work` on the handle's stream, if the call keeps its `rule` and its `matrices` are in that device's memory.
template <class Handle, class... Matrices>
auto queue(const char* name, Handle* handle, bool rule, const std::function<void()>& work,
           const Matrices&... matrices) {
  return call<Handle>(name, [&] {
    constexpr auto invalid = Codes<Handle>::invalid;
    Stream& stream = resolve(live<Handle>().at(handle)->stream);
    require(handle->device == host_thread.device && stream.device == handle->device, invalid,
            "the handle or its stream is on another device");
    require(rule, invalid, "an argument is wrong, or is one that the simulator does not have");
    require((matrices.is_valid(handle->device) && ...), invalid,
            "an array is not within device memory, or its leading dimension is too small");
    forbid_during_capture();
    enqueue(stream, work);
  });
}

int work_for(int n) { return 3 * n + 1; }

cusolverStatus_t size_work(const char* name, cusolverDnHandle_t handle, int n, int* count) {
  return call<cusolverDnContext>(name, [&] {
    static_cast<void>(live<cusolverDnContext>().at(handle));
    *count = work_for(n);
  });
}

/// A factorization of `n` columns, which returns its `info`.
template <class T, class... Matrices>
cusolverStatus_t factor(const char* name, cusolverDnHandle_t handle, bool rule, int n, T* work, int count, int* info,
                        const std::function<int()>& body, const Matrices&... matrices) {
  const auto run = [=] {
    std::fill_n(work, work_for(n), std::numeric_limits<T>::quiet_NaN());
    *info = body();
  };
  return queue(name, handle, rule && count >= work_for(n), run, Matrix<T>{work, work_for(n), 1},
               Matrix<int>{info, 1, 1}, matrices...);
}

template <class T>
cublasStatus_t geam(const char* name, cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                    int n, const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb, T* c, int ldc) {
  const Matrix<const T> first{a, n, m, lda};
  const Matrix<const T> second{b, m, n, ldb};
  const Matrix<T> sum{c, m, n, ldc};
  const auto run = [=, x = *alpha, y = *beta] {
    for (int i = 0; i < m * n; ++i)
      sum(i % m, i / m) = (x == 0 ? 0 : x * first(i / m, i % m)) + (y == 0 ? 0 : y * second(i % m, i / m));
  };
  return queue(name, handle, op_a == CUBLAS_OP_T && op_b == CUBLAS_OP_N && a != c, run, first, second, sum);
}

template <class T>
cublasStatus_t trsm(const char* name, cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                    cublasOperation_t op, cublasDiagType_t diagonal, int m, int n, const T* alpha, const T* a, int lda,
                    T* b, int ldb) {
  const Matrix<const T> stored{a, n, n, lda};
  const Matrix<T> x{b, m, n, ldb};
  const auto run = [=, scale = *alpha] {
    const auto at = [&](int i, int j) { return op == CUBLAS_OP_T ? stored(j, i) : stored(i, j); };
    const bool is_upper = (fill == CUBLAS_FILL_MODE_UPPER) != (op == CUBLAS_OP_T);
    for (int step = 0; step < m * n; ++step) {
      const int row = step % m;
      const int j = is_upper ? step / m : n - 1 - step / m;
      T rest = scale * x(row, j);
      for (int i = is_upper ? 0 : j + 1; i < (is_upper ? j : n); ++i) rest -= x(row, i) * at(i, j);
      x(row, j) = diagonal == CUBLAS_DIAG_UNIT ? rest : rest / at(j, j);
    }
  };
  return queue(name, handle, side == CUBLAS_SIDE_RIGHT, run, stored, x);
}

template <class T>
cusolverStatus_t potrf(const char* name, cusolverDnHandle_t handle, cublasFillMode_t fill, int n, T* a, int lda,
                       T* work, int count, int* info) {
  const Matrix<T> u{a, n, n, lda};
  const auto body = [=] {
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i <= j; ++i) {
        for (int k = 0; k < i; ++k) u(i, j) -= u(k, i) * u(k, j);
        if (i == j && u(j, j) <= 0) return j + 1;
        u(i, j) = i == j ? std::sqrt(u(j, j)) : u(i, j) / u(i, i);
        if (i < j) u(j, i) = std::numeric_limits<T>::quiet_NaN();
      }
    }
    return 0;
  };
  return factor(name, handle, fill == CUBLAS_FILL_MODE_UPPER, n, work, count, info, body, u);
}

template <class T>
cusolverStatus_t getrf(const char* name, cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* work, int* swaps,
                       int* info) {
  const Matrix<T> x{a, m, n, lda};
  const auto body = [=] {
    int first_zero = 0;
    for (int k = 0; k < n; ++k) {
      const int pivot = static_cast<int>(
          std::max_element(&x(k, k), &x(0, k) + m, [](T p, T q) { return std::abs(p) < std::abs(q); }) - &x(0, k));
      swaps[k] = pivot + 1;
      for (int j = 0; j < n; ++j) std::swap(x(k, j), x(pivot, j));
      if (x(k, k) == 0 && first_zero == 0) first_zero = k + 1;
      for (int i = k + 1; i < m && x(k, k) != 0; ++i) {
        x(i, k) /= x(k, k);
        for (int j = k + 1; j < n; ++j) x(i, j) -= x(i, k) * x(k, j);
      }
    }
    return first_zero;
  };
  return factor(name, handle, m == n, n, work, work_for(n), info, body, x, Matrix<int>{swaps, n, 1});
}

/// Applies reflection `k`, which lies below the diagonal of `packed`, to one column.
template <class T>
void reflect(const Matrix<T>& packed, int k, T tau, T* column) {
  const T along = tau * std::inner_product(column + k + 1, column + packed.rows, &packed(k + 1, k), column[k]);
  column[k] -= along;
  for (int i = k + 1; i < packed.rows; ++i) column[i] -= along * packed(i, k);
}

template <class T>
cusolverStatus_t geqrf(const char* name, cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* tau, T* work,
                       int count, int* info) {
  const Matrix<T> x{a, m, n, lda};
  const auto body = [=] {
    for (int k = 0; k < n; ++k) {
      const T head = x(k, k);
      const T below = std::accumulate(&x(k, k) + 1, &x(0, k) + m, T{0}, [](T p, T q) { return std::hypot(p, q); });
      if (below != 0) x(k, k) = -std::copysign(std::hypot(head, below), head);
      tau[k] = below == 0 ? 0 : 1 - head / x(k, k);
      for (int i = k + 1; i < m && below != 0; ++i) x(i, k) /= head - x(k, k);
      for (int j = k + 1; j < n; ++j) reflect(x, k, tau[k], &x(0, j));
    }
    return 0;
  };
  return factor(name, handle, m >= n, n, work, count, info, body, x, Matrix<T>{tau, n, 1});
}

template <class T>
cusolverStatus_t orgqr(const char* name, cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda, const T* tau,
                       T* work, int count, int* info) {
  const Matrix<T> x{a, m, n, lda};
  const auto body = [=] {
    for (int j = n - 1; j >= 0; --j) {
      std::vector<T> column(m);
      column[j] = 1;
      for (int i = j; i >= 0; --i) reflect(x, i, tau[i], column.data());
      std::copy_n(column.begin(), m, &x(0, j));
    }
    return 0;
  };
  return factor(name, handle, m >= n && k == n, n, work, count, info, body, x, Matrix<const T>{tau, k, 1});
}

/// By Jacobi's rotations, in long double.
template <class T>
cusolverStatus_t syevd(const char* name, cusolverDnHandle_t handle, cusolverEigMode_t job, cublasFillMode_t fill, int n,
                       T* a, int lda, T* w, T* work, int count, int* info) {
  const Matrix<T> x{a, n, n, lda};
  const auto body = [=] {
    std::vector<long double> storage(2 * n * n);
    const Matrix<long double> s{storage.data(), n, n};
    const Matrix<long double> v{storage.data() + n * n, n, n};
    for (int i = 0; i < n * n; ++i) s(i % n, i / n) = x(std::max(i % n, i / n), std::min(i % n, i / n));
    for (int i = 0; i < n; ++i) v(i, i) = 1;
    for (int step = 0; step < 12 * n * n; ++step) {
      const int p = step % n;
      const int q = step / n % n;
      if (p >= q || s(p, q) == 0) continue;
      const long double angle = std::atan(2 * s(p, q) / (s(q, q) - s(p, p))) / 2;
      const auto turn = [cosine = std::cos(angle), sine = std::sin(angle)](long double& y, long double& z) {
        z = cosine * z + sine * std::exchange(y, cosine * y - sine * z);
      };
      for (int i = 0; i < n; ++i) turn(s(i, p), s(i, q));
      for (int i = 0; i < n; ++i) turn(s(p, i), s(q, i));
      for (int i = 0; i < n; ++i) turn(v(i, p), v(i, q));
    }
    std::vector<int> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) { return s(i, i); });
    for (int i = 0; i < n * n; ++i) x(i % n, i / n) = static_cast<T>(v(i % n, order[i / n]));
    for (int i = 0; i < n; ++i) w[i] = static_cast<T>(s(order[i], order[i]));
    return 0;
  };
  return factor(name, handle, job == CUSOLVER_EIG_MODE_VECTOR && fill == CUBLAS_FILL_MODE_LOWER, n, work, count, info,
                body, x, Matrix<T>{w, n, 1});
}

template <class Handle>
auto create(const char* name, Handle** handle) {
  return call<Handle>(name, [&] { (*handle = live<Handle>().add({}))->device = host_thread.device; });
}

template <class Handle>
auto destroy(const char* name, Handle* handle) {
  return call<Handle>(name, [&] {
    synchronize_device(live<Handle>().at(handle)->device);
    live<Handle>().remove(handle);
  });
}

template <class Handle>
auto set_stream(const char* name, Handle* handle, cudaStream_t stream) {
  return call<Handle>(name, [&] { live<Handle>().at(handle)->stream = stream; });
}

}  // namespace

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) { return create(__func__, handle); }
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return destroy(__func__, handle); }
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return set_stream(__func__, handle, stream);
}
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) { return create(__func__, handle); }
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) { return destroy(__func__, handle); }
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return set_stream(__func__, handle, stream);
}

// The functions of one element type, whose names differ by a letter.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define DEFINE_FOR(LETTER, T)                                                                                          \
  cublasStatus_t cublas##LETTER##geam(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,    \
                                      int n, const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb,  \
                                      T* c, int ldc) {                                                                 \
    return geam(__func__, handle, op_a, op_b, m, n, alpha, a, lda, beta, b, ldb, c, ldc);                              \
  }                                                                                                                    \
  cublasStatus_t cublas##LETTER##trsm_v2(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,          \
                                         cublasOperation_t op, cublasDiagType_t diagonal, int m, int n,                \
                                         const T* alpha, const T* a, int lda, T* b, int ldb) {                         \
    return trsm(__func__, handle, side, fill, op, diagonal, m, n, alpha, a, lda, b, ldb);                              \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##potrf_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t /*fill*/, int n,   \
                                                        T* /*a*/, int /*lda*/, int* count) {                           \
    return size_work(__func__, handle, n, count);                                                                      \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##potrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n, T* a, int lda,   \
                                             T* work, int count, int* info) {                                          \
    return potrf(__func__, handle, fill, n, a, lda, work, count, info);                                                \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##getrf_bufferSize(cusolverDnHandle_t handle, int /*m*/, int n, T* /*a*/,         \
                                                        int /*lda*/, int* count) {                                     \
    return size_work(__func__, handle, n, count);                                                                      \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##getrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* work,          \
                                             int* swaps, int* info) {                                                  \
    return getrf(__func__, handle, m, n, a, lda, work, swaps, info);                                                   \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##geqrf_bufferSize(cusolverDnHandle_t handle, int /*m*/, int n, T* /*a*/,         \
                                                        int /*lda*/, int* count) {                                     \
    return size_work(__func__, handle, n, count);                                                                      \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##geqrf(cusolverDnHandle_t handle, int m, int n, T* a, int lda, T* tau, T* work,  \
                                             int count, int* info) {                                                   \
    return geqrf(__func__, handle, m, n, a, lda, tau, work, count, info);                                              \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##orgqr_bufferSize(cusolverDnHandle_t handle, int /*m*/, int n, int /*k*/,        \
                                                        const T* /*a*/, int /*lda*/, const T* /*tau*/, int* count) {   \
    return size_work(__func__, handle, n, count);                                                                      \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##orgqr(cusolverDnHandle_t handle, int m, int n, int k, T* a, int lda,            \
                                             const T* tau, T* work, int count, int* info) {                            \
    return orgqr(__func__, handle, m, n, k, a, lda, tau, work, count, info);                                           \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##syevd_bufferSize(cusolverDnHandle_t handle, cusolverEigMode_t /*job*/,          \
                                                        cublasFillMode_t /*fill*/, int n, const T* /*a*/, int /*lda*/, \
                                                        const T* /*w*/, int* count) {                                  \
    return size_work(__func__, handle, n, count);                                                                      \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##LETTER##syevd(cusolverDnHandle_t handle, cusolverEigMode_t job, cublasFillMode_t fill,  \
                                             int n, T* a, int lda, T* w, T* work, int count, int* info) {              \
    return syevd(__func__, handle, job, fill, n, a, lda, w, work, count, info);                                        \
  }

// NOLINTEND(bugprone-macro-parentheses)
DEFINE_FOR(S, float)
DEFINE_FOR(D, double)
#undef DEFINE_FOR
}

}  // namespace weft::simulator::detail::solver
