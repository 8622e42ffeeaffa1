// RandAugment (Cubuk et al., 2020), with the operations and strengths that torchvision gives it.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "weft/vision/adjustments.hpp"
#include "weft/vision/draws.hpp"

namespace weft::vision {

enum class Augmentation : std::uint8_t {
  identity,
  shear_x,
  shear_y,
  translate_x,
  translate_y,
  rotate,
  brightness,
  saturation,
  contrast,
  sharpness,
  posterize,
  solarize,
  autocontrast,
  equalize
};

/// `strength` is from -1 to 1, and the last four ignore its sign. What a move uncovers is `fill`.
inline Image augment(Image image, Augmentation how, double strength, std::uint8_t fill = 128) {
  namespace adjust = detail::adjust;
  if (!(std::abs(strength) <= 1)) detail::fail("the strength of an augmentation is from -1 to 1");
  const auto factor = static_cast<float>(1 + 0.9 * strength);
  const auto shift = [&](Index side) { return -std::trunc(150.0 / 331 * strength * static_cast<double>(side)); };
  const double angle = strength * std::numbers::pi / 6;
  switch (how) {
    case Augmentation::identity:
      break;
    case Augmentation::shear_x:
      return adjust::warp(image, {.xy = 0.3 * strength}, fill);
    case Augmentation::shear_y:
      return adjust::warp(image, {.yx = 0.3 * strength}, fill);
    case Augmentation::translate_x:
      return adjust::warp(image, {.x0 = shift(image.width())}, fill);
    case Augmentation::translate_y:
      return adjust::warp(image, {.y0 = shift(image.height())}, fill);
    case Augmentation::rotate:
      return adjust::warp(image, {std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0}, fill);
    case Augmentation::brightness:
      return adjust::map_values(std::move(image), [&](int value) { return adjust::blend(0, value, factor); });
    case Augmentation::saturation:
      return adjust::saturation(std::move(image), factor);
    case Augmentation::contrast:
      return adjust::contrast(std::move(image), factor);
    case Augmentation::sharpness:
      return adjust::sharpness(image, factor);
    case Augmentation::posterize:
      return adjust::map_values(
          std::move(image), [lost = std::lround(4 * std::abs(strength))](int value) { return value >> lost << lost; });
    case Augmentation::solarize:
      return adjust::map_values(
          std::move(image), [&](int value) { return value < 255 * (1 - std::abs(strength)) ? value : 255 - value; });
    case Augmentation::autocontrast:
      return adjust::map_channels(std::move(image), adjust::stretching);
    case Augmentation::equalize:
      return adjust::map_channels(std::move(image), adjust::equalizing);
  }
  return image;
}

struct RandAugmentOptions {
  int operations = 2;
  double magnitude = 9;  ///< From 0 to 30, as in torchvision. The scale of timm and TensorFlow ends at 10.
  std::uint8_t fill = 128;
};

/// Applies augmentations that are drawn uniformly, each in a random direction.
inline Image rand_augment(Image image, const Key& key, const RandAugmentOptions& options = {}) {
  if (options.operations < 0 || !(options.magnitude >= 0 && options.magnitude <= 30))
    detail::fail("RandAugment takes 0 or more operations, and a magnitude from 0 to 30");
  detail::Draws draws(key, detail::Draws::augmentation);
  for (int i = 0; i < options.operations; ++i) {
    const auto how = static_cast<Augmentation>(draws.below(static_cast<Index>(Augmentation::equalize) + 1));
    image = augment(std::move(image), how, (draws.below(2) == 0 ? 1 : -1) * options.magnitude / 30, options.fill);
  }
  return image;
}

}  // namespace weft::vision
