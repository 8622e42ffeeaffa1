// Times the input pipeline of ImageNet training, for peers/input_pipeline.py: read, shuffle, crop, resize, flip, batch.
#include <sys/resource.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <weft/records.hpp>
#include <weft/vision.hpp>

#include "../../examples/support/run_main.hpp"

using namespace weft;

namespace {

constexpr Index side = 224;
constexpr Index rows = 64;
constexpr Index shuffle_buffer = 1000;
constexpr Index warm_up_batches = 8;

struct Example {
  Tensor<std::uint8_t, side, side, 3> image;
  std::int32_t label;
};

struct Batch {
  Tensor<std::uint8_t, rows, side, side, 3> image;
  Tensor<std::int32_t, rows> label;
};

Example prepare(const io::LabelledImage& given, const Key& key) {
  return {vision::to_tensor<side>(vision::random_resized_crop(given.encoded, {side, side}, key)), given.label};
}

}  // namespace

/// Prints the images a second of one pass after its first few batches, and the peak memory in MiB.
int main(int argc, char** argv) {
  return support::run_main([&] {
    if (argc != 2) throw std::runtime_error("usage: weft_input PATTERN");
    Strategy<Cpu, Threads> strategy(1);
    const auto pipeline = io::read_images(argv[1], {.classes = 16}).shuffle(shuffle_buffer).map(prepare);
    auto start = std::chrono::steady_clock::now();
    Index timed = -warm_up_batches;
    for ([[maybe_unused]] const auto& batch :
         strategy.distribute<Batch>(pipeline, {.shuffle = Key{0}, .drop_remainder = true})) {
      if (++timed == 0) start = std::chrono::steady_clock::now();
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%.1f %.1f\n", static_cast<double>(timed * rows) / time.count(),
                static_cast<double>(usage.ru_maxrss) / 1024);
  });
}
