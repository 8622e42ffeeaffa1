// The options of the example `imagenet`.
#pragma once

#include <cstdint>
#include <string>
#include <weft/train.hpp>

#include "../support/backend.hpp"
#include "../support/fashion_mnist_files.hpp"

namespace imagenet {

/// How a model is trained. The defaults follow DeiT (Touvron et al., 2021).
struct Recipe {
  std::int64_t global_batch = 1024;
  float learning_rate = 1e-3f;
  float weight_decay = 0.05f;
  std::int64_t warmup_steps = 6250;
  float average_decay = 0.9999f;
  double least_area = 0.08;
  double center_share = 0.875;
  int augmentations = 2;
  double magnitude = 9;
  float mixup = 0.8f;
  float cutmix = 1;
  float smoothing = 0.1f;
  std::int64_t shuffle_buffer = 10000;
  int seed = 0;
};

/// A run of minutes on small pictures of one garment needs far less regularization.
inline constexpr Recipe short_recipe{.global_batch = 128,
                                     .learning_rate = 3e-3f,
                                     .warmup_steps = 100,
                                     .average_decay = 0.98f,
                                     .least_area = 0.85,
                                     .center_share = 0.95,
                                     .augmentations = 1,
                                     .magnitude = 3,
                                     .mixup = 0.1f,
                                     .cutmix = 0.1f};

struct Config {
  std::string model;
  std::string precision;
  Recipe recipe;
  weft::train::LoopOptions loop;
  int replicas = support::default_replicas;
  std::string backend = support::backend_name;
  std::string input = {};
  std::string validation = {};
  std::int64_t first_label = 0;
  std::int64_t examples = 0;
  double cache = 0;
  std::int64_t skip_errors = 0;
  int threads = 0;
  std::string data = support::fashion_mnist::default_folder();
  std::string records = "fashion_records";
};

inline weft::train::Help help() {
  using namespace weft::train;
  const Limit built = fixed_when("built", "`./dev run imagenet model=NAME precision=NAME` builds what it is given.");
  return {
      "Trains an image classifier from TFRecord files, WebDataset shards or a folder for each class.",
      {{"model", "vit_mini, which has 10 classes; or vit_tiny, vit_small, vit_base, resnet18 or resnet50", built},
       {"precision", "of the matrix products: float, half or bfloat16", built},
       {"input", "the pattern of the training files, or their folder; empty for Fashion-MNIST, written as records"},
       {"validation", "the same for the images to evaluate on"},
       {"first_label", "what those files call class 0; it is 1 in TensorFlow's ImageNet records", between(0, 1 << 30)},
       {"examples", "in the training files, for the schedule; with 0 they are counted if need be", at_least(0)},
       {"cache", "GiB of encoded training images that each process keeps in memory", between(0, 1 << 20)},
       {"skip_errors", "how many bad records a process may skip", at_least(0)},
       {"threads", "that decode images in each process; 0 means one for each core", between(0, 1024)},
       {"data", "the folder with Fashion-MNIST's four IDX files", not_empty()},
       {"records", "the folder in which Fashion-MNIST is written, which all processes must share", not_empty()},
       {"recipe.global_batch", "examples in an update; more than fit are accumulated", between(1, 1 << 24)},
       {"recipe.learning_rate", "at its peak, from which it falls along a cosine", between(0, 1)},
       {"recipe.weight_decay", "AdamW's, for the matrices", between(0, 10)},
       {"recipe.warmup_steps", "over which the learning rate rises", at_least(0)},
       {"recipe.average_decay", "of the averaged weights, which are the ones evaluated; 0 for none", between(0, 1)},
       {"recipe.least_area", "of a random crop, as a share of its image", between(0.001, 1)},
       {"recipe.center_share", "of an image's shorter side that evaluation keeps", between(0.001, 1)},
       {"recipe.augmentations", "RandAugment's operations on each image", between(0, 100)},
       {"recipe.magnitude", "of those operations", between(0, 30)},
       {"recipe.mixup", "the concentration of its shares; 0 turns it off", between(0, 100)},
       {"recipe.cutmix", "likewise", between(0, 100)},
       {"recipe.smoothing", "of the labels", between(0, 1)},
       {"recipe.shuffle_buffer", "encoded images that each replica holds to shuffle them", at_least(1)},
       {"recipe.seed", "of the weights, the order and the augmentation", between(0, 1 << 30)}}};
}

}  // namespace imagenet
