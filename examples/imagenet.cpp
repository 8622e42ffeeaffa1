// Trains an image classifier from ImageNet's files. With no files given, it writes Fashion-MNIST in their layout.
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <weft/records.hpp>
#include <weft/train.hpp>
#include <weft/vision.hpp>

#include "imagenet/architectures.hpp"
#include "imagenet/config.hpp"
#include "imagenet/fashion_records.hpp"
#include "support/backend.hpp"
#include "support/run_main.hpp"

using namespace weft;

// These are types, so they are chosen when the program is built. `./dev run imagenet model=NAME` sees to that.
using Precision = WEFT_EXAMPLE_PRECISION;
using Architecture = imagenet::WEFT_EXAMPLE_MODEL;
using Model = Architecture::Model;
using Job = Strategy<support::Backend, support::Transport>;
constexpr Index side = Architecture::side;
constexpr Index rows = Architecture::rows;

struct Example {
  Tensor<std::uint8_t, side, side, 3> image;
  std::int32_t label;
};

struct Batch {
  Tensor<std::uint8_t, rows, side, side, 3> image;
  Tensor<std::int32_t, rows> label;
  Tensor<bool, rows> valid;
};

struct Regularization {
  Key key;
  nn::Mixing mixing;
  Tensor<float> smoothing;
  Tensor<std::int64_t> batches = 0;  ///< Gives each batch its own random numbers.
};

struct Optimizer {
  optim::AdamW<Model> adamw;
  optim::LossScale scaling;
};

struct Accuracies {
  metrics::TopKAccuracy<1> top1;
  metrics::TopKAccuracy<5> top5;
};

/// From -1 to 1.
constexpr auto pixels_of(const Batch& batch) { return cast<float>(batch.image) / 127.5f - 1; }

/// A ResNet's batch norms must know which rows count.
constexpr auto training_logits =
    mixed_precision<Precision>([](auto& model, const auto& images, const Key& key, const auto& valid) {
      if constexpr (std::is_invocable_v<decltype(model), decltype(images), nn::Training, decltype(valid)>) {
        return model(images, nn::Training{key}, valid);
      } else {
        return model(images, nn::Training{key});
      }
    });

constexpr auto add_batch = compile([](optim::Accumulator<Model>& sums, Model& model, const auto& optimizer,
                                      Regularization& regularization, const Batch& batch) {
  const auto keys = random::split(random::fold_in(regularization.key, regularization.batches));
  regularization.batches += 1;
  const Tensor labels = one_hot<Architecture::classes>(batch.label) * (1 - regularization.smoothing) +
                        regularization.smoothing / Architecture::classes;
  const auto mixed = nn::mix(pixels_of(batch), labels, keys[0], regularization.mixing);
  const auto total_loss = [&](Model& own) {
    const Tensor logits = training_logits(own, mixed.first, keys[1], batch.valid);
    return sum(where(batch.valid, nn::cross_entropy(logits, mixed.second), 0));
  };
  // Only half has so small a range that gradients need scaling.
  if constexpr (std::is_same_v<Precision, weft::half>) {
    const auto [loss, grads] = optimizer.scaling.value_and_grad(total_loss)(model);
    sums.add(loss, grads, batch.valid);
  } else {
    const auto [loss, grads] = value_and_grad(total_loss)(model);
    sums.add(loss, grads, batch.valid);
  }
});

constexpr auto update =
    compile([](optim::Accumulator<Model>& sums, Model& model, auto& optimizer, optim::MovingAverage<Model>& average,
               const optim::Cosine& schedule, metrics::Mean& losses) {
      const auto [loss, grads] = sums.take();
      optimizer.adamw.learning_rate = schedule(optimizer.adamw.step);
      if constexpr (std::is_same_v<Precision, weft::half>) {
        losses.update(loss, optimizer.scaling.update(optimizer.adamw, model, optim::clip_by_global_norm(grads, 1)));
      } else {
        optimizer.adamw.update(model, optim::clip_by_global_norm(grads, 1));
        losses.update(loss);
      }
      average.update(model);
    });

constexpr auto test_batch =
    compile([](const optim::MovingAverage<Model>& average, Accuracies& accuracies, const Batch& batch) {
      const Tensor logits =
          mixed_precision<Precision>([&](const Model& model) { return model(pixels_of(batch)); })(average.model);
      accuracies.top1.update(logits, batch.label, batch.valid);
      accuracies.top5.update(logits, batch.label, batch.valid);
    });

Pipeline<Example> augmented(const Pipeline<io::LabelledImage>& images, const imagenet::Config& config) {
  const auto prepare = [recipe = config.recipe](const io::LabelledImage& given, const Key& key) {
    vision::Image image =
        vision::random_resized_crop(given.encoded, {side, side}, key, {.least_area = recipe.least_area});
    image = vision::rand_augment(std::move(image), key, {recipe.augmentations, recipe.magnitude});
    return Example{vision::to_tensor<side>(image), given.label};
  };
  return images.cache(static_cast<Index>(config.cache * 0x1p30))
      .shuffle(config.recipe.shuffle_buffer)
      .map(prepare, config.threads);
}

Pipeline<Example> centred(const Pipeline<io::LabelledImage>& images, const imagenet::Config& config) {
  const auto prepare = [share = config.recipe.center_share](const io::LabelledImage& given) {
    return Example{vision::to_tensor<side>(vision::center_crop(given.encoded, {side, side}, {share})), given.label};
  };
  return images.map(prepare, config.threads);
}

/// Calls `count(rank)` for each replica, and combines the results.
template <class Combiner>
std::int64_t over_replicas(Job& job, const std::function<std::int64_t(int)>& count) {
  const auto counts = job.distribute_values([&](int rank) { return Tensor<std::int64_t>(count(rank)); });
  job.wait_for_processes();
  return job.reduce<Combiner>(counts).item();
}

void use_fashion_mnist(Job& job, imagenet::Config& config) {
  if (!config.validation.empty()) throw train::UsageError("weft: validation= needs input= too.");
  const auto files = support::fashion_mnist::read(config.data);
  const std::filesystem::path folder = config.records;
  for (int rank = job.first_rank(); rank < job.first_rank() + job.local_replicas(); ++rank) {
    imagenet::write_fashion_records(folder / "train", files.train, 8, rank, config.replicas);
    imagenet::write_fashion_records(folder / "validation", files.test, 1, rank, config.replicas);
  }
  job.wait_for_processes();
  config.input = io::escape_glob(folder.string()) + "/train-*-of-00008";
  config.validation = io::escape_glob(folder.string()) + "/validation-*-of-00001";
  config.first_label = 1;
}

/// Folders get their labels from the order of their names, so both sets need the same names.
void require_same_classes(const imagenet::Config& config) {
  const std::filesystem::path training = io::glob(config.input)[0];
  const std::filesystem::path validation = io::glob(config.validation)[0];
  if (is_directory(training) && is_directory(validation) && io::class_names(training) != io::class_names(validation))
    throw train::UsageError("weft: the folders in input= and validation= must have the same names.");
}

/// The fewest equal batches into which a global batch can be cut, so that each fits the replicas.
int batches_per_step(std::int64_t global_batch, int replicas) {
  for (std::int64_t count = 1; count * replicas <= global_batch; ++count) {
    if (global_batch % count == 0 && global_batch / count <= rows * replicas) return static_cast<int>(count);
  }
  throw train::UsageError("weft: global_batch must be a multiple of some number from " + std::to_string(replicas) +
                          " to " + std::to_string(rows * replicas) + ", which is what these replicas take at once.");
}

train::Picture first_image(const Batch& batch) {
  const vision::Image image(eval(reshape<side, side, 3>(slice<0, 0, 1>(to(host, batch.image)))));
  return {vision::encode_png(image), side, side};
}

void train_and_test(imagenet::Config config) {
  const imagenet::Recipe& recipe = config.recipe;
  const int accumulated = batches_per_step(recipe.global_batch, config.replicas);
  Job job(config.replicas);
  if (config.input.empty()) use_fashion_mnist(job, config);
  if (config.validation.empty()) throw train::UsageError("weft: input= needs validation= too.");
  require_same_classes(config);

  const SkippedRecords skipped(config.skip_errors);
  const io::ImageSetOptions layout{.classes = Architecture::classes, .first_label = config.first_label};
  const auto training = augmented(io::read_images(config.input, layout), config).skip_errors(skipped);
  const auto validation = centred(io::read_images(config.validation, layout), config).skip_errors(skipped);
  if (config.examples == 0 && config.loop.epochs > 0) {
    constexpr Index all = std::numeric_limits<Index>::max();
    const auto count = [&](int rank) { return training(rank, config.replicas, Key{}).skip(all); };
    config.examples = config.replicas * over_replicas<Max>(job, count);  // An epoch is as long as its longest shard.
  }

  const auto keys = random::split<3>(Key{recipe.seed});
  const std::int64_t steps = config.loop.target((config.examples + recipe.global_batch - 1) / recipe.global_batch);
  const auto schedule = job.replicate(optim::Cosine{recipe.learning_rate, steps, recipe.warmup_steps});
  auto model = job.replicate(nn::init<Model>(keys[0]));
  auto optimizer = job.replicate(Optimizer{{recipe.learning_rate, recipe.weight_decay}, {}});
  auto average = job.replicate(optim::MovingAverage<Model>{recipe.average_decay});
  auto regularization = job.replicate(Regularization{keys[1], {recipe.mixup, recipe.cutmix}, recipe.smoothing});
  auto sums = job.local_variable(optim::Accumulator<Model>{});
  auto losses = job.replicate(metrics::Mean{});
  std::optional<train::Picture> sample;

  const auto batches = [&](std::int64_t epoch, const DataPosition& start) {
    return job.distribute<Batch>(training, {.batch_size = recipe.global_batch / accumulated,
                                            .shuffle = random::fold_in(keys[2], epoch),
                                            .prefetch = 2,
                                            .start = start});
  };
  const auto step = [&](const auto& batch) {
    if (!sample) sample = first_image(batch[0]);
    job.run(add_batch, sums, model, optimizer, regularization, batch);
  };
  const auto summarize = [&] {
    const train::Scalars summary{{"loss", losses->result()}, {"learning_rate", optimizer->adamw.learning_rate.item()}};
    job.reset(losses);
    return summary;
  };
  const auto evaluate = [&] {
    auto accuracies = job.local_variable(Accuracies{});
    for (const auto& batch : job.distribute<Batch>(validation, {.prefetch = 2}))
      job.run(test_batch, average, accuracies, batch);
    const Accuracies all = job.read(accuracies);
    return train::Scalars{{"top1", all.top1.result()}, {"top5", all.top5.result()}};
  };
  const auto plot = [&] {
    return train::Plots{train::histograms_of("weights", *model), {{"input", *std::exchange(sample, std::nullopt)}}};
  };

  const train::Task task{batches, step, summarize, evaluate, plot, accumulated, [&] {
                           job.run(update, sums, model, optimizer, average, schedule, losses);
                         }};
  const train::LoopResult result = train::fit(
      job, config.loop, task, train::entry("model", model), train::entry("optimizer", optimizer),
      train::entry("average", average), train::entry("regularization", regularization), train::entry("losses", losses),
      train::fixed("recipe", recipe), train::fixed("first_label", config.first_label));

  for (const std::string& reason : skipped.reasons()) std::fprintf(stderr, "weft: skipped %s\n", reason.c_str());
  const std::int64_t bad =
      over_replicas<Sum>(job, [&](int rank) { return rank == job.first_rank() ? skipped.count() : 0; });
  std::printf("steps=%jd skipped_records=%jd ", std::intmax_t{result.step}, std::intmax_t{bad});
  result.interrupted
      ? std::puts("interrupted=1")
      : std::printf("top1=%.4f top5=%.4f examples_per_second=%.0f input_wait=%.3f\n", result.evaluation.at("top1"),
                    result.evaluation.at("top5"), result.examples_per_second, result.input_wait);
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    constexpr bool is_mini = std::is_same_v<Architecture, imagenet::vit_mini>;
    imagenet::Config config{WEFT_EXAMPLE_MODEL_NAME,
                            WEFT_EXAMPLE_PRECISION_NAME,
                            is_mini ? imagenet::short_recipe : imagenet::Recipe{},
                            {.epochs = is_mini ? 4 : 300}};
    train::Help help = imagenet::help();
    support::describe_job(help, config.replicas, "copies of the model, each with a thread, a process or a GPU");
    if (train::configure(config, argc, argv, help)) train_and_test(config);
  });
}
