// Layers that hold in several leaves what another library's file has as one matrix: 8-bit weights, and LoRA.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "weft/io/crc32c.hpp"
#include "weft/io/loading.hpp"
#include "weft/io/saving.hpp"
#include "weft/nn/frozen_layers.hpp"
#include "weft/tensor/device.hpp"

namespace weft::detail {

template <class T>
struct IsQuantized : std::false_type {};
template <Index Rows, Index Columns, int Axis>
struct IsQuantized<nn::Quantized<Rows, Columns, Axis>> : std::true_type {
  static constexpr Shape shape{2, {Rows, Columns}};
  static constexpr int axis = Axis;
};

template <class T>
struct IsLora : std::false_type {};
template <Index In, Index Out, Index Rank, class Stored, class T, nn::Bias HasBias, double Scale>
struct IsLora<nn::Lora<In, Out, Rank, Stored, T, HasBias, Scale>> : std::true_type {};

/// Calls `f(path, part)` for each part of `tree` for which `Test` holds.
template <template <class> class Test, class Tree, class F>
void for_each_match([[maybe_unused]] Tree& tree, [[maybe_unused]] const F& f) {
  if constexpr (has_part<Test, std::remove_const_t<Tree>>()) {
    const auto visit = [&]<class Part>([[maybe_unused]] std::string_view path, [[maybe_unused]] Part& part) {
      if constexpr (Test<std::remove_const_t<Part>>::value) f(std::string(path), part);
    };
    for_each_part<Test, Path>(visit, tree);
  }
}

inline std::vector<LeafRef>::iterator find_leaf(std::vector<LeafRef>& leaves, std::string_view path) {
  return std::find_if(leaves.begin(), leaves.end(), [&](const LeafRef& leaf) { return leaf.path == path; });
}

/// Quantizes the rows of `lines` a piece at a time, into the storage of a `Quantized`.
template <class Piece = nn::Quantized<piece_elements / quantization_block, quantization_block, 1>>
void quantize_into(const Stored& lines, const Memory& memory, std::int8_t* values, bfloat16* scales) {
  Tensor<float, Piece::lines, Piece::depth> floats;
  for (Index first = 0; first < lines.size(); first += piece_elements) {
    const Index count = std::min(piece_elements, lines.size() - first);
    convert_into(lines, first, count, DType::f32, floats.data());
    const Piece piece = Piece::of(floats);
    memory.copy(values + first, piece.values.data(), count);
    memory.copy(scales + first / Piece::block, piece.scales.data(), count / Piece::block * sizeof(bfloat16));
  }
}

/// The leaves that a tree takes from one file.
class LoadTargets {
 public:
  /// `has_leaf` says whether the file has an entry for the leaf at a path.
  template <class Tree>
  LoadTargets(Tree& tree, FunctionRef<bool(const std::string&)> has_leaf) : leaves(leaves_of<LeafUse::file>(tree)) {
    for_each_match<IsLora>(tree, [&](const std::string& path, auto& layer) {
      if (has_leaf(join_path(path, "down")) || has_leaf(join_path(path, "up"))) return;
      const bool has_weight = has_leaf(join_path(path, "weight")) || has_leaf(join_path(path, "weight.values"));
      if (has_weight) take_without_adapter(path, layer);
    });
    for_each_match<IsQuantized>(tree, [&]<class Matrix>(const std::string& path, Matrix& /*matrix*/) {
      if (!has_leaf(join_path(path, "values"))) take_as_floats<Matrix>(path);
    });
  }

  /// For when the leaves have been loaded.
  void finish() const {
    for (const auto& finisher : finishers_) finisher();
  }

  std::vector<LeafRef> leaves;
  decltype(LoadHooks::fillers) fillers;

 private:
  /// The layer is then to compute what the file's does. One that was never initialized gets a `down` all the same,
  /// since an adapter of zeros has no gradient.
  template <class Layer>
  void take_without_adapter(const std::string& path, Layer& layer) {
    const auto down = find_leaf(leaves, join_path(path, "down"));
    leaves.erase(down, down + 2);
    finishers_.emplace_back([&layer, seed = crc32c(std::as_bytes(std::span(path)))] {
      auto fresh = to(host, layer.down);
      decltype(layer.up) zeros;
      const auto* const first = std::as_const(fresh).data();
      if (std::all_of(first, first + fresh.size(), [](auto x) { return x == decltype(x){0}; }))
        initialize_affine(fresh, zeros, Key{seed});
      layer.down = to(device_of(layer.down), fresh);
      layer.up = to(device_of(layer.up), zeros);
    });
  }

  template <class Matrix>
  void take_as_floats(const std::string& path) {
    const auto values = find_leaf(leaves, join_path(path, "values"));
    const auto scales = values + 1;
    fillers[path] = [memory = values->memory, integers = static_cast<std::int8_t*>(values->make_writable()),
                     units = static_cast<bfloat16*>(scales->make_writable())](const Stored& matrix) {
      constexpr int axis = IsQuantized<Matrix>::axis;
      const int depth_last[] = {1 - axis, axis};
      quantize_into(matrix.permuted(depth_last), *memory, integers, units);
    };
    *values = {path, DType::f32, IsQuantized<Matrix>::shape};
    leaves.erase(scales);
  }

  std::vector<std::function<void()>> finishers_;
};

/// Puts what `compute()` returns in the place of the matrix at `path`, which is one leaf or a `Quantized`.
template <class F>
void replace_matrix(SaveSources& sources, const std::string& path, const F& compute) {
  using Matrix = decltype(compute());
  auto leaf = find_leaf(sources.leaves, path);
  if (leaf == sources.leaves.end()) leaf = sources.leaves.erase(find_leaf(sources.leaves, join_path(path, "values")));
  *leaf = {path, dtype_of<typename Matrix::value_type>, Matrix::shape};
  sources.computed[path] = [compute] { return owning_ref(compute()); };
}

/// Makes one matrix of floats of each LoRA layer's weights, and of each 8-bit matrix.
template <class Tree>
void merge_matrices(SaveSources& sources, const Tree& tree) {
  for_each_match<IsLora>(tree, [&](const std::string& path, const auto& layer) {
    const auto down = find_leaf(sources.leaves, join_path(path, "down"));
    sources.leaves.erase(down, down + 2);
    replace_matrix(sources, join_path(path, "weight"), [&layer] { return to(host, layer).merged(); });
  });
  for_each_match<IsQuantized>(tree, [&](const std::string& path, const auto& matrix) {
    if (sources.computed.contains(path)) return;
    replace_matrix(sources, path, [&matrix] { return eval(to(host, matrix).dequantize()); });
  });
}

}  // namespace weft::detail
