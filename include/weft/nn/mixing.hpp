// mixup (Zhang et al., 2018) and CutMix (Yun et al., 2019): each example of a batch is mixed with another.
#pragma once

#include <cstdint>
#include <utility>

#include "weft/nn/dropout.hpp"
#include "weft/tensor/arranging.hpp"
#include "weft/tensor/distributions.hpp"
#include "weft/tensor/indexing.hpp"

namespace weft::nn {

/// The concentration of the beta distribution from which each method draws an example's own share. 0 turns it off, and
/// with both on each example takes one at random. It is a tree, so it can be an argument of a step.
struct Mixing {
  Tensor<float> mixup = 0.8f;
  Tensor<float> cutmix = 1.f;
};

/// Mixes row `i` of `images` [rows, height, width, channels] and of `labels` [rows, classes] with row `rows - 1 - i`,
/// and returns both. The labels are probabilities, as from `one_hot`. Replicas that have other images draw other
/// shares.
template <Expression Images, Expression Labels>
constexpr auto mix(const Images& images, const Labels& labels, const Key& key, const Mixing& how) {
  using T = typename Images::value_type;
  static_assert(Images::rank == 4 && Labels::rank == 2 && Images::shape[0] == Labels::shape[0] && FloatElement<T> &&
                    FloatElement<typename Labels::value_type>,
                "weft: mix takes float images [rows, height, width, channels] and float labels [rows, classes]");
  constexpr Index rows = Images::shape[0];
  constexpr Index height = Images::shape[1];
  constexpr Index width = Images::shape[2];
  const auto [method_key, share_key, row_key, column_key] = random::split<4>(detail::key_for(images, key));

  const Tensor cuts = (how.cutmix != 0) & ((how.mixup == 0) | random::bernoulli<rows, 1, 1, 1>(method_key, 0.5f));
  const Tensor concentration = where(cuts, how.cutmix, how.mixup);
  const Tensor is_off = concentration == 0;
  const Tensor alpha = where(is_off, 1, concentration);
  const Tensor drawn = where(is_off, 1, random::beta<float, rows, 1, 1, 1>(share_key, alpha, alpha));

  // The box may reach over the edge, so its true area gives the labels' shares.
  const auto in_box = [&]<class Places>(const Key& own, const Places& places) {
    const Tensor middle = random::uniform<float, rows, 1, 1, 1>(own);
    return eval(abs((places + 0.5f) / Places::shape.size() - middle) < sqrt(1 - drawn) / 2);
  };
  const Tensor in_rows = in_box(row_key, iota<float, height, 1, 1>());
  const Tensor in_columns = in_box(column_key, iota<float, width, 1>());
  const Tensor area =
      reshape<rows, 1, 1, 1>(sum<1, 2, 3>(cast<float>(in_rows)) * sum<1, 2, 3>(cast<float>(in_columns)));
  const Tensor share =
      cast<typename Labels::value_type>(reshape<rows, 1>(where(cuts, 1 - area / (height * width), drawn)));

  const Tensor own = cast<T>(where(cuts, cast<float>(!(in_rows & in_columns)), drawn));
  return std::pair(eval(own * images + (1 - own) * flip<0>(images)),
                   eval(share * labels + (1 - share) * flip<0>(labels)));
}

}  // namespace weft::nn
