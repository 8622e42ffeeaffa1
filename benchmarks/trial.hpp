// A workload that is ready to time, on inputs that peers/inputs.py reproduces bit for bit so that outputs can be
// compared.
#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <utility>

namespace bench {

namespace detail {

inline constexpr std::uint32_t checksum_seed = 0;
inline constexpr int repetitions = 1000;

/// MurmurHash3's finalizer, over the seed and the index.
constexpr std::uint32_t hash(std::uint32_t seed, std::size_t index) {
  std::uint32_t bits = static_cast<std::uint32_t>(index) + seed * 0x9E3779B9U;
  bits = (bits ^ bits >> 16U) * 0x85EBCA6BU;
  bits = (bits ^ bits >> 13U) * 0xC2B2AE35U;
  return bits ^ bits >> 16U;
}

/// In [-1, 1). It uses 24 bits, so nothing is rounded.
constexpr float uniform(std::uint32_t seed, std::size_t index) {
  return static_cast<float>(hash(seed, index) >> 8U) * 0x1p-23f - 1.f;
}

}  // namespace detail

/// Fills `values` uniformly from -scale to scale. Each input of a workload has its own seed, counting from 1.
inline void fill(std::span<float> values, std::uint32_t seed, float scale = 1.f) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = detail::uniform(seed, i) * scale;
}

/// Fills `labels` uniformly from 0 to classes - 1.
inline void fill_labels(std::span<std::int32_t> labels, std::uint32_t seed, std::uint32_t classes) {
  for (std::size_t i = 0; i < labels.size(); ++i)
    labels[i] = static_cast<std::int32_t>(detail::hash(seed, i) % classes);
}

/// Random weights make the checksum see order as well as values; the norm gives the scale to compare it at.
struct Digest {
  double checksum = 0;
  double norm = 0;
};

inline Digest digest(std::span<const float> output) {
  double checksum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < output.size(); ++i) {
    const double value = output[i];
    checksum += value * detail::uniform(detail::checksum_seed, i);
    squares += value * value;
  }
  if (!std::isfinite(squares)) throw std::runtime_error("weft: a workload's output is not finite.");
  return {checksum, std::sqrt(squares)};
}

struct Trial {
  std::function<void()> call;  ///< What is timed. It owns its inputs.
  Digest output;
  std::int64_t workspace_bytes = 0;
  void (*wait)() = [] {};  ///< Returns when the device has finished every call.

  /// Waits only after the last call, so that the host may run ahead of a device.
  void run(std::int64_t calls) const {
    for (std::int64_t i = 0; i < calls; ++i) call();
    wait();
  }
};

/// `step()` updates a model and returns the loss before the update. The output is the first few losses, which depend
/// on the gradients and the optimizer too.
template <std::size_t CheckedSteps = 10>
Trial training_trial(std::invocable auto step, std::int64_t workspace_bytes, void (*wait)()) {
  std::array<float, CheckedSteps> losses{};
  for (float& loss : losses) loss = step().item();
  return {std::move(step), digest(losses), workspace_bytes, wait};
}

/// For work that takes nanoseconds, a call is a thousand repetitions. `once()` returns a pointer to its output.
Trial repeated_trial(std::invocable auto once) {
  auto first = once;
  const auto& output = *first();
  auto call = [once]() mutable {
    for (int i = 0; i < detail::repetitions; ++i) {
      // For all that the compiler knows, this reads the output and changes the inputs.
      asm volatile("" : : "r"(once()), "r"(&once) : "memory");
    }
  };
  return {call, digest(std::span(output.data(), output.size()))};
}

}  // namespace bench
