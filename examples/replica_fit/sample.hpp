// What one member fits: its own resampling of the data, and its own split of them.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "covariance.hpp"

namespace replica_fit {

struct Sample {
  PerPoint<float> target;
  PerPoint<bool> training;
  PerPoint<bool> validation;
  /// The inverse covariance of the training points, and that of the validation points. They share no row or column.
  Blocks<float> precision;
};

/// Of each experiment's points, the nearest number to `fraction` of them are for training.
inline void split(const PerPoint<bool>& present, double fraction, const weft::Key& key, Sample& sample) {
  const PerPoint<double> lots = weft::random::uniform<double, experiments, points>(key);
  Index training = 0;
  Index validation = 0;
  for (Index e = 0; e < experiments; ++e) {
    std::vector<Index> order;
    for (Index p = 0; p < points; ++p) {
      if (present(e, p)) order.push_back(p);
    }
    std::sort(order.begin(), order.end(), [&](Index p, Index q) { return lots(e, p) < lots(e, q); });
    const Index count = std::lround(fraction * static_cast<double>(order.size()));
    for (Index i = 0; i < std::ssize(order); ++i) (i < count ? sample.training : sample.validation)(e, order[i]) = true;
    training += count;
    validation += std::ssize(order) - count;
  }
  if (validation == 0)
    weft::detail::fail("the validation mask is empty: all ", training, " points train. Lower training_fraction");
  if (training == 0)
    weft::detail::fail("the training mask is empty: all ", validation, " points validate. Raise training_fraction");
}

/// Whether this throws does not depend on the key.
inline Sample draw_sample(const Measurements& measured, double training_fraction, const weft::Key& key) {
  const auto [errors_key, split_key] = weft::random::split(key);
  const PerPoint<double> values = fluctuate(measured, errors_key);
  Sample sample;
  sample.target = weft::cast<float>(values);
  split(measured.present, training_fraction, split_key, sample);
  // Masking an inverse instead would let the validation points into the training loss.
  sample.precision = weft::cast<float>(precision_of(measured.covariance, sample.training) +
                                       precision_of(measured.covariance, sample.validation));
  return sample;
}

}  // namespace replica_fit
