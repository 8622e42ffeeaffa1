// One array in a file of NumPy's .npy format.
#pragma once

#include <filesystem>

#include "weft/data/mapped_file.hpp"
#include "weft/io/loading.hpp"
#include "weft/io/npy_header.hpp"
#include "weft/io/output_file.hpp"

namespace weft {
namespace detail {

inline void write_npy(const std::filesystem::path& path, const LeafRef& leaf) {
  const DType saved = leaf.type == DType::bf16 ? DType::f32 : leaf.type;
  write_atomically(path, [&](OutputFile& file) {
    file.write(npy_header(saved, leaf.shape));
    stream_leaf(leaf, saved, [&](std::span<const std::byte> piece) { file.write(piece); });
  });
}

inline void read_npy(const std::filesystem::path& path, const LeafRef& target) {
  const MappedFile file(path);
  LoadPlan(path.string(), {{target.path, parse_npy(file.bytes(), path.string())}}, {&target, 1}).commit();
  file.require_unchanged();
}

}  // namespace detail

namespace io {

/// Saves a tensor, wherever it lives, an expression or an `Array`. NumPy has no bfloat16, so that becomes float.
template <class X>
void save_npy(const std::filesystem::path& path, const X& x) {
  static_assert(Expression<X> || std::is_base_of_v<AnyArray, X>,
                "weft: a .npy file holds one Tensor or Array; use save_safetensors for a tree");
  detail::write_npy(path, detail::ref_to<detail::LeafUse::file>(x));
}

/// A `Tensor` of the file's shape, or an `Array`, on the host.
template <class X>
X load_npy(const std::filesystem::path& path) {
  static_assert(is_tensor<X> || is_host_array<X>,
                "weft: a .npy file holds one Tensor or Array; use load_safetensors for a tree");
  X x;
  detail::require_loadable(x);
  detail::read_npy(path, detail::ref_to<detail::LeafUse::file>(x));
  return x;
}

}  // namespace io
}  // namespace weft
