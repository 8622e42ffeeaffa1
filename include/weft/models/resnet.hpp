// ResNet, an image classifier of convolutions with residual connections.
#pragma once

#include <array>
#include <type_traits>

#include "weft/nn/activations.hpp"
#include "weft/nn/batch_norm.hpp"
#include "weft/nn/convolution.hpp"

namespace weft::models {

struct ResNetOptions {
  std::array<Index, 4> depths = {2, 2, 2, 2};  ///< The blocks of each stage.
  bool bottleneck =
      false;  ///< Whether a block is three convolutions that end four times as wide, or else two of 3 x 3.
  Index classes = 1000;
  bool small_images = false;  ///< Whether the stem is one 3 x 3 convolution, or else one of 7 x 7 and a pooling, which
                              ///< each halve the image.
  Index channels = 3;
  Index width = 64;  ///< Of the first stage. Each later one doubles it, and halves the image.
};

inline constexpr ResNetOptions resnet18{};
inline constexpr ResNetOptions resnet50{{3, 4, 6, 3}, true};

}  // namespace weft::models

namespace weft::detail {

// Batch norms change in training, so each part here has `apply(self, ...)`, which serves a const one and any other.

template <Index In, Index Out, Index Size, Index Stride, class T>
struct NormalizedConvolution {
  nn::Conv2d<In, Out, Size, Stride, Size / 2, T, nn::Bias::no> convolution;
  nn::BatchNorm<Out, T> norm;

  static constexpr auto apply(auto& self, const auto& x, const auto& mode, const auto& valid) {
    return eval(self.norm(eval(self.convolution(x)), mode, valid));
  }
};

template <Index In, Index Width, Index Stride, bool Bottleneck, class T>
struct ResidualBlock {
  static constexpr Index out = Bottleneck ? 4 * Width : Width;
  static constexpr bool projects = In != out || Stride > 1;

  NormalizedConvolution<In, Width, Bottleneck ? 1 : 3, Bottleneck ? 1 : Stride, T> first;
  NormalizedConvolution<Width, Width, 3, Bottleneck ? Stride : 1, T> second;
  std::conditional_t<Bottleneck, NormalizedConvolution<Width, out, 1, 1, T>, None> third;
  std::conditional_t<projects, NormalizedConvolution<In, out, 1, Stride, T>, None> shortcut;

  static constexpr auto apply(auto& self, const auto& x, const auto& mode, const auto& valid) {
    const auto through = [&](auto& part, const auto& input) { return part.apply(part, input, mode, valid); };
    const auto joined = [&](const auto& branch) {
      if constexpr (projects) {
        return eval(relu(branch + through(self.shortcut, x)));
      } else {
        return eval(relu(branch + x));
      }
    };
    const Tensor y = through(self.second, eval(relu(through(self.first, x))));
    if constexpr (Bottleneck) {
      return joined(through(self.third, eval(relu(y))));
    } else {
      return joined(y);
    }
  }
};

template <models::ResNetOptions Options, int Number, class T>
struct ResNetStage {
  static constexpr Index width = Options.width << Number;
  static constexpr Index out = Options.bottleneck ? 4 * width : width;
  static_assert(Options.depths[Number] > 0, "weft: each stage of a ResNet needs a block");

  ResidualBlock<Number == 0 ? Options.width : out / 2, width, Number == 0 ? 1 : 2, Options.bottleneck, T> entry;
  std::array<ResidualBlock<out, width, 1, Options.bottleneck, T>, Options.depths[Number] - 1> blocks;

  static constexpr auto apply(auto& self, const auto& x, const auto& mode, const auto& valid) {
    Tensor y = self.entry.apply(self.entry, x, mode, valid);
    for (auto& block : self.blocks) y = block.apply(block, y, mode, valid);
    return y;
  }
};

}  // namespace weft::detail

namespace weft::models {

/// Images [batch, height, width, channels] to logits [batch, classes]. In `Training` its batch norms change, so it must
/// not be const, and `valid` may mark the rows that count.
template <ResNetOptions Options, FloatElement T = float>
struct ResNet {
  detail::NormalizedConvolution<Options.channels, Options.width, Options.small_images ? 3 : 7,
                                Options.small_images ? 1 : 2, T>
      stem;
  detail::ResNetStage<Options, 0, T> stage1;
  detail::ResNetStage<Options, 1, T> stage2;
  detail::ResNetStage<Options, 2, T> stage3;
  detail::ResNetStage<Options, 3, T> stage4;
  nn::Linear<detail::ResNetStage<Options, 3, T>::out, Options.classes, T> head;

  template <nn::Mode M = nn::Evaluation>
  constexpr auto operator()(const Expression auto& images, const M& mode = {}) const {
    return apply(*this, images, mode, full<bool>(true));
  }
  constexpr auto operator()(const Expression auto& images, const nn::Training& mode) {
    return apply(*this, images, mode, full<bool>(true));
  }
  constexpr auto operator()(const Expression auto& images, const nn::Training& mode, const Expression auto& valid) {
    return apply(*this, images, mode, valid);
  }

 private:
  static constexpr auto apply(auto& self, const auto& images, const auto& mode, const auto& valid) {
    const auto through = [&](auto& part, const auto& input) { return part.apply(part, input, mode, valid); };
    const auto classify = [&](const auto& x) {
      const Tensor features = through(self.stage4, through(self.stage3, through(self.stage2, through(self.stage1, x))));
      return eval(self.head(mean<1, 2>(features)));
    };
    const Tensor x = relu(through(self.stem, images));
    if constexpr (Options.small_images) {
      return classify(x);
    } else {
      return classify(eval(nn::max_pool<3, 2, 1>(x)));
    }
  }
};

}  // namespace weft::models
