// Writes the logits of one of timm's ResNets for some images, which parity_vision.py compares with timm's own.
#include <stdexcept>
#include <string_view>
#include <weft/io.hpp>
#include <weft/models.hpp>

#include "examples/support/run_main.hpp"

using namespace weft;

using Images = Tensor<float, 4, 224, 224, 3>;

template <models::ResNetOptions Options>
void write_logits(char** paths) {
  using Model = models::ResNet<Options>;
  constexpr auto classify = compile([](const Model& model, const Images& images) { return model(images); });
  const auto model = io::load_safetensors<Model>(paths[0], models::timm_resnet(Options));
  io::save_npy(paths[2], classify(model, io::load_npy<Images>(paths[1])));
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    const std::string_view name = argc == 5 ? argv[1] : "";
    if (name == "resnet18") return write_logits<models::resnet18>(argv + 2);
    if (name == "resnet50") return write_logits<models::resnet50>(argv + 2);
    throw std::runtime_error("usage: resnet_logits resnet18|resnet50 MODEL.safetensors IMAGES.npy LOGITS.npy");
  });
}
