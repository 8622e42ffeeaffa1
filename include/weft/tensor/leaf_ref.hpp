// `LeafRef`, a leaf of a tree with its type erased, and the walk that lists the leaves of a tree that way.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/core/function_ref.hpp"
#include "weft/runtime/portion.hpp"
#include "weft/tensor/array.hpp"
#include "weft/tree/path.hpp"

namespace weft::detail {

/// Refers to a tensor, an `Array` or a number, or to one replica's portion of a sharded tensor. Files, checkpoints,
/// sharded stores and host collectives work on lists of these, so their code is compiled once and not for each tree.
struct LeafRef {
  std::string path;
  DType type;
  Shape shape;                 ///< Of the whole leaf, even if this refers to a portion of it.
  const void* data = nullptr;  ///< Null if this only describes a leaf, such as one of another replica.
  const Memory* memory = &host_memory;
  Buffer** buffer = nullptr;               ///< The tensor's pointer to its storage, if the leaf is a tensor.
  AnyArray* array = nullptr;               ///< The leaf, if it is an array.
  std::shared_ptr<const void> owner = {};  ///< Keeps `data` alive, if the caller's tree does not.

  std::optional<Portion> portion = {};  ///< What `data` holds, if the leaf is sharded.
  int rank = 0;                         ///< The replica that holds the portion.
  bool is_first_copy = true;            ///< Whether no replica of a lower rank holds the same portion.

  /// The shape of the elements at `data`.
  const Shape& local_shape() const { return portion ? portion->extent : shape; }

  /// For messages.
  std::string name() const { return path.empty() ? "the value" : text("'", path, "'"); }

  /// The address at which to overwrite the leaf, which must not be const. Storage that is shared is copied first, so
  /// no other tensor sees the write. That may leave `data` stale.
  void* make_writable() const {
    if (array != nullptr) return array->overwritable({});
    if (buffer == nullptr) return const_cast<void*>(data);
    Buffer::unshare(*buffer);
    return (*buffer)->data();
  }
};

/// `buffer` is the member of a tensor, and not a copy of it.
inline LeafRef tensor_ref(DType type, const Shape& shape, Buffer* const& buffer) {
  return {{}, type, shape, buffer->data(), &buffer->memory(), const_cast<Buffer**>(&buffer)};
}

inline LeafRef array_ref(const AnyArray& array) {
  return {{}, array.type(), array.shape(), array.address({}), &host_memory, nullptr, const_cast<AnyArray*>(&array)};
}

/// Refers to a portion that lies at the start of `buffer`.
inline LeafRef portion_ref(std::string_view path, DType type, const Portion& portion, Buffer* const& buffer, int rank,
                           bool is_first_copy) {
  LeafRef leaf = tensor_ref(type, portion.whole, buffer);
  leaf.path = path;
  leaf.portion = portion;
  leaf.rank = rank;
  leaf.is_first_copy = is_first_copy;
  return leaf;
}

using PortionVisitor = FunctionRef<void(const LeafRef&)>;

/// A value whose leaves are sharded over replicas. It visits each portion that this process holds.
template <class T>
concept Portioned = requires(const T& value, PortionVisitor visit) { value.for_each_portion(visit); };

/// What leaves are listed for. Files also take expressions and `Portioned` values, and collectives `long long`.
enum class LeafUse { file, collective };

template <class Leaf>
constexpr void refuse_leaf_of_file() {
  static_assert(never<Leaf>, "weft: a tree in a file holds Tensor, Array and plain numbers of their element types");
}

/// `long long` travels as the element type of its size and sign.
template <class T>
constexpr DType dtype_like() {
  if constexpr (Element<T>) {
    return dtype_of<T>;
  } else {
    static_assert(std::is_integral_v<T> && sizeof(T) == 8,
                  "weft: this collective takes trees of Tensor, Array and numbers of an element type. For other "
                  "leaves, such as strings, use mesh_reduce");
    return std::is_signed_v<T> ? DType::i64 : DType::u64;
  }
}

/// Refers to a tensor, and keeps it alive.
template <class T, Index... Dims>
LeafRef owning_ref(Tensor<T, Dims...> tensor) {
  const auto kept = std::make_shared<const Tensor<T, Dims...>>(std::move(tensor));
  LeafRef leaf = tensor_ref(dtype_of<T>, kept->shape, Internals::buffer(*kept));
  leaf.owner = kept;
  return leaf;
}

/// The result has an empty path. An expression is evaluated, and the result owns its value.
template <LeafUse Use, class Leaf>
LeafRef ref_to(const Leaf& leaf) {
  if constexpr (is_tensor<Leaf>) {
    return tensor_ref(dtype_of<typename Leaf::value_type>, Leaf::shape, Internals::buffer(leaf));
  } else if constexpr (std::is_base_of_v<AnyArray, Leaf>) {
    return array_ref(leaf);
  } else if constexpr (Element<Leaf> || Use == LeafUse::collective) {
    return {{}, dtype_like<Leaf>(), {}, &leaf};
  } else if constexpr (Expression<Leaf>) {
    return owning_ref(typename Leaf::Evaluated(leaf));
  } else {
    refuse_leaf_of_file<Leaf>();
    return {};
  }
}

inline std::string join_path(std::string_view prefix, std::string_view path) {
  return text(prefix, prefix.empty() || path.empty() ? "" : ".", path);
}

/// Appends the leaves that it is called with to a list, with `prefix` before their paths. Unlike a lambda, it has one
/// type for all trees, so a model and its optimizer share the code that walks their layers.
template <LeafUse Use>
struct LeafCollector {
  std::vector<LeafRef>& leaves;
  std::string_view prefix;

  template <class Leaf>
  void operator()(std::string_view path, const Leaf& leaf) const {
    add(path, ref_to<Use>(leaf));
  }
  void operator()(const LeafRef& portion) const { add(portion.path, portion); }

  [[gnu::noinline]] void add(std::string_view path, const LeafRef& leaf) const {
    leaves.push_back(leaf);
    leaves.back().path = join_path(prefix, path);
  }
};

/// Appends the leaves of `tree` in the order of `for_each_leaf`, with `prefix` before their paths.
template <LeafUse Use, class Tree>
void add_leaves(std::vector<LeafRef>& leaves, std::string_view prefix, const Tree& tree) {
  const LeafCollector<Use> collector{leaves, prefix};
  if constexpr (Use == LeafUse::file && Portioned<Tree>) {
    tree.for_each_portion(collector);
  } else {
    for_each_leaf_with_path(collector, tree);
  }
}

template <LeafUse Use, class Tree>
std::vector<LeafRef> leaves_of(const Tree& tree) {
  std::vector<LeafRef> leaves;
  add_leaves<Use>(leaves, "", tree);
  return leaves;
}

}  // namespace weft::detail
