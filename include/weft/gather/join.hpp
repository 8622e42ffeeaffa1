// The shapes of a concatenation, over replicas or over steps, and the padding of what is shorter.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "weft/gather/named_arrays.hpp"
#include "weft/gather/region.hpp"
#include "weft/replicas/manifest.hpp"

namespace weft::detail {

/// A scalar is one row.
constexpr Shape as_rows(const Shape& shape) { return shape.rank == 0 ? Shape{1, {1}} : shape; }

/// Whether converting `number` to `T` keeps it, apart from a float's rounding.
template <class T>
bool can_hold(double number) {
  if constexpr (FloatElement<T>) {
    return !std::isfinite(number) || std::abs(number) <= static_cast<Compute<T>>(std::numeric_limits<T>::max());
  } else {
    const double end = std::ldexp(1.0, std::numeric_limits<T>::digits);
    return number == std::floor(number) && number < end && number >= (std::is_signed_v<T> ? -end : 0);
  }
}

template <class = void>
void require_fill_fits(const LeafRef& leaf, double fill) {
  with_type(leaf.type, [&]<class T>(std::type_identity<T> /*type*/) {
    if (!can_hold<T>(fill))
      fail(leaf.name(), " needs padding, but ", name_of(leaf.type), " cannot hold the fill value. Treat it separately");
  });
}

template <class = void>
AnyArray filled_array(DType type, const Shape& shape, std::optional<double> fill) {
  AnyArray array(Internals{}, type, shape);
  if (!fill) return array;
  with_type(type, [&]<class T>(std::type_identity<T> /*type*/) {
    std::fill_n(static_cast<T*>(array.address({})), array.size(), element_from<T>(*fill));
  });
  return array;
}

/// One leaf of a concatenation.
struct Joined {
  LeafRef leaf;  ///< With the shape of the whole.
  int axis;
  std::optional<double> fill = {};  ///< Only if some part needs it.

  /// The shape of the block that `part` contributes to this leaf, whose number is `i`.
  Shape block_of(const Manifest& part, std::size_t i) const {
    const Shape shape = as_rows(part.leaves[i].shape);
    return part.mask_rows == Manifest::unmasked ? shape : shape.with(axis, part.kept_rows);
  }

  /// Where `block` comes from: rows `first` and on of `view`, counted among those `kept` if there is such a list.
  Region source(const LeafRef& view, const Shape& block, Index first, const Index* kept) const {
    char* const base = static_cast<char*>(const_cast<void*>(view.data));
    return {base, leaf.type, as_rows(view.shape), block, axis, first, kept, view.memory};
  }

  Region target(const AnyArray& array, const Shape& block, Index first, const Index* slots = nullptr) const {
    return {static_cast<char*>(array.address({})), leaf.type, array.shape(), block, axis, first, slots};
  }

  Index rows() const { return leaf.shape[axis]; }
  template <class = void>  // Compiled only where it is used.
  NamedArray make(Index count) const {
    return {leaf.path, filled_array(leaf.type, leaf.shape.with(axis, count), fill)};
  }
};

/// The concatenation of no parts yet, with leaves like those of `model`. A negative axis counts from the end.
template <class = void>
std::vector<Joined> start_join(const Manifest& model, int axis) {
  std::vector<Joined> joined;
  for (const LeafRef& leaf : model.leaves) {
    const Shape shape = as_rows(leaf.shape);
    if (axis < -shape.rank || axis >= shape.rank)
      fail("axis ", axis, " is out of range for ", leaf.name(), ", which is ", describe(leaf.type, leaf.shape));
    const int own = axis < 0 ? axis + shape.rank : axis;
    joined.push_back({{leaf.path, leaf.type, shape.with(own, 0)}, own});
  }
  return joined;
}

/// `joined` with `part` at its end. Throws if it does not fit `model`, the first part.
template <class = void>
std::vector<Joined> extend_join(std::vector<Joined> joined, const Manifest& model, const Manifest& part,
                                std::optional<double> pad) {
  require_same_leaves(model, part);
  for (std::size_t i = 0; i < joined.size(); ++i) {
    auto& [leaf, axis, fill] = joined[i];
    const Index rows = as_rows(part.leaves[i].shape)[axis];
    if (part.mask_rows != Manifest::unmasked && part.mask_rows != rows) {
      fail(leaf.name(), " is ", describe(leaf.type, part.leaves[i].shape), " in ", part.owner, ", with ", rows,
           " along axis ", axis, ", but its mask or positions have ", part.mask_rows);
    }
    const Shape block = joined[i].block_of(part, i);
    for (int a = 0; a < block.rank; ++a) {
      if (a != axis && block[a] != leaf.shape[a]) {
        if (!pad) refuse_unlike(model, part, i, text("Only axis ", axis, " may differ, unless the others are padded"));
        require_fill_fits(leaf, *pad);
        fill = pad;
      }
      leaf.shape.dims[a] = a == axis ? leaf.shape[a] + block[a] : std::max(leaf.shape[a], block[a]);
    }
  }
  return joined;
}

}  // namespace weft::detail
