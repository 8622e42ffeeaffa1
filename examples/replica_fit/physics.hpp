// The flavours of a parton density, the sum rules that it obeys, and the rule that integrates it.
#pragma once

#include <array>
#include <cmath>
#include <string_view>

#include "../support/interval.hpp"
#include "tables.hpp"

namespace replica_fit {

using support::Interval;

/// x f(x) falls as x^(1 - a) towards 0, and as (1 - x)^b towards 1.
struct Flavour {
  std::string_view name;
  Interval a;
  Interval b;
  double quarks = 0;  ///< The integral of f, where a sum rule fixes it.
};

/// The evolution basis, with the exponents of NNPDF's runcard nnpdf40-like.yml.
inline constexpr std::array<Flavour, flavours> basis{{{"Σ", {1.089, 1.119}, {1.475, 3.119}},
                                                      {"g", {0.7504, 1.098}, {2.814, 5.669}},
                                                      {"V", {0.479, 0.7384}, {1.549, 3.532}, 3},
                                                      {"V3", {0.1073, 0.4397}, {1.733, 3.458}, 1},
                                                      {"V8", {0.5507, 0.7837}, {1.516, 3.356}, 3},
                                                      {"T3", {-0.4506, 0.9305}, {1.745, 3.424}},
                                                      {"T8", {0.5877, 0.8687}, {1.522, 3.515}},
                                                      {"T15", {1.089, 1.141}, {1.492, 3.222}}}};

/// The momenta of these two, which are the integrals of x f, add up to 1.
inline constexpr Index singlet = 0;
inline constexpr Index gluon = 1;

inline constexpr Index nodes = 78;

struct Node {
  double x;
  double width;

  /// What x f(x) here adds to the integral in a flavour's sum rule.
  double weight(Index flavour) const { return basis[flavour].quarks > 0 ? width / x : width; }
};

/// The midpoint rule in the sixth root of x, which takes away the singularities at 0.
inline Node node_at(Index number) {
  const double root = (static_cast<double>(number) + 0.5) / nodes;
  return {std::pow(root, 6), 6 * std::pow(root, 5) / nodes};
}

}  // namespace replica_fit
