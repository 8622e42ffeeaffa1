// The sweep of convolutions and poolings, each with its gradients, and of resizing.
#include <tuple>

#include "sweep.hpp"

namespace bench {
namespace {

using nn::Window;

template <Window How>
struct Convolve {
  constexpr auto operator()(const auto& x) const { return nn::convolve<How>(std::get<0>(x), std::get<1>(x)); }
};

template <Window How, class X, class W>
Case convolution_of(const X& images, const W& weights) {
  using Y = decltype(eval(nn::convolve<How>(images, weights)));
  return case_of(weft::detail::text("stride ", How.stride.values[0], " dilation ", How.dilation.values[0]),
                 3 * Y::shape.size() * (W::shape.size() / W::shape[W::rank - 1]), with_gradient<Convolve<How>>,
                 std::tuple(images, weights));
}

template <Index Side, Index In, Index Out, Index Size = 3, Index Groups = 1, Index Stride = 1, Index Dilation = 1,
          class T = float>
Case convolution() {
  return convolution_of<Window{
      .stride = Stride, .padding = Size / 2 * Dilation, .dilation = Dilation, .groups = Groups}>(
      typed_input<T, 4096 / (Side * Side), Side, Side, In>(), typed_input<T, Size, Size, In / Groups, Out>());
}

template <Index... Sides>
Case with_axes() {
  return convolution_of<Window{.stride = 1, .padding = 1, .dilation = 1}>(
      typed_input<float, 2, Sides..., 32>(), typed_input<float, (Sides * 0 + 3)..., 32, 32>());
}

template <Index Channels, Index Size, bool Averages>
Case pooling() {
  constexpr auto f = [](const auto& x) {
    if constexpr (Averages) {
      return nn::average_pool<Size, 2, (Size - 1) / 2>(x);
    } else {
      return nn::max_pool<Size, 2, (Size - 1) / 2>(x);
    }
  };
  return case_of(weft::detail::text(Averages ? "average of " : "maximum of ", Size), 0, with_gradient<decltype(f)>,
                 typed_input<float, 64 / Channels, 64, 64, Channels>());
}

template <Index Channels, Index Side>
Case resizing() {
  return case_of(
      weft::detail::text("bilinear to ", Side), 0, [](const auto& x) { return nn::resize_bilinear<Side, Side>(x); },
      typed_input<float, 64 / Channels, 64, 64, Channels>());
}

const Sweep sweeps[] = {
    {"convolutions: channels",
     {convolution<32, 1, 32>, convolution<32, 3, 64>, convolution<32, 8, 8>, convolution<32, 15, 17>,
      convolution<32, 16, 16>, convolution<32, 64, 3>, convolution<32, 65, 65>, convolution<32, 128, 128>}},
    {"convolutions: groups",
     {convolution<32, 96, 96, 3, 96>, convolution<32, 48, 96, 3, 48>, convolution<32, 96, 96, 3, 32>,
      convolution<32, 96, 96, 3, 24>, convolution<32, 96, 96, 3, 8>, convolution<32, 96, 96, 3, 2>,
      convolution<32, 96, 96, 7, 96>, convolution<32, 96, 96, 3, 96, 2>}},
    {"convolutions: windows",
     {convolution<32, 64, 64, 1>, convolution<32, 64, 64, 5>, convolution<32, 64, 64, 3, 1, 2>,
      convolution<32, 64, 64, 1, 1, 2>, convolution<32, 64, 64, 3, 1, 1, 12>, convolution<3, 64, 64>,
      convolution<64, 3, 64, 7, 1, 2>, with_axes<2048>, with_axes<8, 16, 16>,
      convolution<32, 64, 64, 3, 1, 1, 1, double>, convolution<32, 64, 64, 3, 1, 1, 1, bfloat16>}},
    {"pooling and resizing",
     {pooling<3, 2, false>, pooling<17, 3, false>, pooling<64, 2, false>, pooling<64, 3, false>, pooling<3, 2, true>,
      pooling<64, 2, true>, pooling<64, 3, true>, resizing<3, 100>, resizing<64, 100>, resizing<64, 37>}},
};

}  // namespace
}  // namespace bench
