// Correlated errors: checking a covariance, drawing from it, and inverting the parts of it that a mask leaves.
#pragma once

#include <cmath>
#include <string>
#include <weft/linalg.hpp>

#include "tables.hpp"

namespace replica_fit {

constexpr auto pairs_of(const PerPoint<bool>& mask) { return weft::expand_dims<1>(mask) & weft::expand_dims<2>(mask); }

/// The Cholesky factor of each experiment's covariance among the points of a mask. The others get the identity. Under
/// `vmap`, a block that is not positive definite gives NaNs and does not throw.
inline constexpr auto factors_of = weft::compile([](const Blocks<double>& covariance, const PerPoint<bool>& mask) {
  const Tensor blocks = where(pairs_of(mask), covariance, weft::eye<double, points>());
  return weft::vmap([](const auto& block) { return weft::linalg::cholesky(block); })(blocks);
});

/// The inverse of the covariance among the points of a mask, with zeros in the other rows and columns.
inline constexpr auto precision_of = weft::compile([](const Blocks<double>& covariance, const PerPoint<bool>& mask) {
  return where(pairs_of(mask), weft::linalg::cholesky_solve(factors_of(covariance, mask), weft::eye<double, points>()),
               0);
});

/// What one experiment's covariance should be and is not, such as "positive definite". It is empty if all is well.
inline std::string fault_of(const Measurements& measured, Index e) {
  const Blocks<double>& covariance = measured.covariance;
  const Blocks<double> factors = factors_of(covariance, measured.present);
  bool is_definite = true;
  for (Index q = 0; q < points; ++q) {
    is_definite = is_definite && factors(e, q, q) > 0;
    for (Index p = 0; p <= q; ++p) {
      if (!measured.present(e, p) || !measured.present(e, q)) continue;
      const double asymmetry = std::abs(covariance(e, p, q) - covariance(e, q, p));
      const double scale = std::sqrt(std::abs(covariance(e, p, p) * covariance(e, q, q)));
      if (!std::isfinite(asymmetry)) return weft::detail::text("finite at points ", p, " and ", q);
      if (asymmetry > 1e-6 * scale) return weft::detail::text("symmetric at points ", p, " and ", q);
    }
  }
  return is_definite ? "" : "positive definite";
}

/// Errors with the measurements' covariance, given independent standard normals.
inline PerPoint<double> errors_of(const Measurements& measured, const PerPoint<double>& normals) {
  return weft::einsum<"epq,eq->ep">(factors_of(measured.covariance, measured.present),
                                    where(measured.present, normals, 0));
}

/// The values, moved by one draw of their errors.
inline PerPoint<double> fluctuate(const Measurements& measured, const weft::Key& key) {
  return measured.values + errors_of(measured, weft::random::normal<double, experiments, points>(key));
}

inline double chi2_per_point(const Measurements& measured, const PerPoint<double>& predicted) {
  const Tensor residuals = where(measured.present, measured.values - predicted, 0);
  const Tensor precision = precision_of(measured.covariance, measured.present);
  return (weft::einsum<"ep,epq,eq->">(residuals, precision, residuals) / sum(weft::cast<double>(measured.present)))
      .item();
}

}  // namespace replica_fit
