// The named values of a checkpoint, and how the leaves of each kind of value are listed to be saved or restored.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "weft/checkpoint/process_group.hpp"
#include "weft/io/leaves.hpp"
#include "weft/io/safetensors_parser.hpp"
#include "weft/replicas/arguments.hpp"

namespace weft {
namespace train {

struct EntryOptions {
  bool may_hold_nan = false;  ///< Otherwise a new NaN or infinity in it means that the run has diverged.
};

template <class Value>
struct Entry {
  std::string name;
  Value value;
  EntryOptions options;
};

/// Names a tree of tensors, arrays and numbers, a `Mirrored` tree, or a `Varying` tree of variables or metrics. The
/// entry refers to `value`, unless that is a temporary, which it keeps and can only save.
template <class T>
Entry<std::conditional_t<std::is_reference_v<T>, T, const T>> entry(std::string name, T&& value,
                                                                    EntryOptions options = {}) {
  return {std::move(name), std::forward<T>(value), options};
}

}  // namespace train

namespace detail {

/// Where a checkpoint is to be restored to.
struct Destinations {
  std::vector<std::string> names;  ///< Of the entries.
  std::vector<LeafRef> leaves;
  std::vector<std::string> spare;  ///< Patterns of the saved leaves that may have no place here.
  /// Every process runs these once the leaves are loaded.
  std::vector<std::function<void()>> finishers;
  /// Called with the checkpoint's metadata before any leaf changes. It may throw, and returns the paths of the leaves
  /// that are not to be loaded.
  std::function<std::vector<std::string>(const io::Metadata&)> leaves_to_keep = {};
};

/// Decides what counts as divergence. An ensemble has diverged only if all its members have, and metrics never do.
enum class EntryKind { state, ensemble, metrics };

/// The entries that are to be saved, flattened into the leaves and portions that this process holds.
struct StateDict {
  struct Traits {
    EntryKind kind;
    train::EntryOptions options;
  };

  std::vector<LeafRef> leaves;
  std::map<std::string, Traits, std::less<>> entries;

  EntryKind kind_of(std::string_view path) const { return traits_of(path).kind; }
  /// Whether the leaf is one number, or one for each member of an ensemble.
  bool is_scalar(const LeafRef& leaf) const {
    return leaf.shape.rank == (kind_of(leaf.path) == EntryKind::ensemble ? 1 : 0);
  }
  bool may_hold_nan(std::string_view path) const {
    return traits_of(path).options.may_hold_nan || kind_of(path) == EntryKind::metrics;
  }
  const Traits& traits_of(std::string_view path) const {
    const auto found = entries.find(path.substr(0, path.find('.')));
    if (found == entries.end()) fail("another process saves ", path, ". Every process must give the same entries");
    return found->second;
  }

  /// Replicas that hold the same portion save it once, and an empty portion is not saved.
  void drop_redundant_portions() {
    std::erase_if(leaves, [](const LeafRef& leaf) {
      return leaf.portion && (!leaf.is_first_copy || leaf.portion->extent.size() == 0);
    });
  }
};

/// Specialize this for another kind of value. Every process calls `save` or `restore`, so they may use collectives.
template <class Tree>
struct EntryAccess {
  static_assert(!has_part<IsVarying, Tree>(),
                "weft: a Varying inside a struct, tuple or container cannot be checkpointed; give it its own entry");
  static constexpr EntryKind kind = EntryKind::state;

  static void save(auto& /*strategy*/, std::string_view name, const Tree& tree, std::vector<LeafRef>& leaves) {
    add_leaves<LeafUse::file>(leaves, name, tree);
  }
  static void restore(auto& /*strategy*/, std::string_view name, Tree& tree, Destinations& destinations) {
    require_loadable(tree);
    add_leaves<LeafUse::file>(destinations.leaves, name, tree);
    add_omitted_paths<Tree>(destinations.spare, name);
  }
};

template <class Tree, Name... Axes>
struct EntryAccess<Varying<Tree, Axes...>> {
  using Value = Varying<Tree, Axes...>;
  static constexpr EntryKind kind = Value::is_mirrored ? EntryKind::state : EntryKind::metrics;

  static void save(auto& strategy, std::string_view name, const Value& value, std::vector<LeafRef>& leaves) {
    check(strategy, name, value);
    if constexpr (Value::is_mirrored) {
      add_leaves<LeafUse::file>(leaves, name, *value);
    } else {
      const auto whole = std::make_shared<const Tree>(strategy.read(value));
      const std::size_t first = leaves.size();
      add_leaves<LeafUse::file>(leaves, name, *whole);
      for (std::size_t i = first; i < leaves.size(); ++i) leaves[i].owner = whole;
    }
  }

  static void restore(auto& strategy, std::string_view name, Value& value, Destinations& destinations) {
    check(strategy, name, value);
    add_omitted_paths<Tree>(destinations.spare, name);
    if constexpr (Value::is_mirrored) {
      for (Tree& copy : Replicas::of(value)) {
        require_loadable(copy);
        add_leaves<LeafUse::file>(destinations.leaves, name, copy);
      }
    } else {
      const auto whole = std::make_shared<Tree>(strategy.read(value));
      require_loadable(*whole);
      add_leaves<LeafUse::file>(destinations.leaves, name, *whole);
      destinations.finishers.emplace_back([&strategy, &value, whole] { strategy.assign(value, *whole); });
    }
  }

 private:
  template <class Strategy>
  static void check(const Strategy& strategy, std::string_view name, const Value& value) {
    static_assert(!std::is_same_v<Strategy, NoStrategy>,
                  "weft: a value on replicas is saved and restored with its strategy; pass that first");
    require_copies(value.size(), strategy.local_replicas(), "the entry '", name, "'");
  }
};

inline std::vector<std::string> checked_entry_names(std::vector<std::string> names) {
  for (const std::string& name : names) {
    if (name.empty() || name.find('.') != std::string::npos)
      fail("an entry of a checkpoint needs a name with no dot in it, not '", name, "'");
    if (std::count(names.begin(), names.end(), name) > 1) fail("a checkpoint has two entries named '", name, "'");
  }
  return names;
}

template <class Strategy, class... Values>
StateDict state_dict_of([[maybe_unused]] Strategy& strategy, const train::Entry<Values>&... entries) {
  checked_entry_names({entries.name...});
  StateDict all{{}, {{entries.name, {EntryAccess<std::remove_cvref_t<Values>>::kind, entries.options}}...}};
  (EntryAccess<std::remove_cvref_t<Values>>::save(strategy, entries.name, entries.value, all.leaves), ...);
  all.drop_redundant_portions();
  return all;
}

template <class Strategy, class... Values>
Destinations destinations_of([[maybe_unused]] Strategy& strategy, const train::Entry<Values>&... entries) {
  static_assert((!std::is_const_v<std::remove_reference_t<Values>> && ...),
                "weft: a checkpoint cannot be restored into a const value or a temporary");
  Destinations all{checked_entry_names({entries.name...}), {}, {}, {}};
  (EntryAccess<std::remove_cvref_t<Values>>::restore(strategy, entries.name, entries.value, all), ...);
  return all;
}

}  // namespace detail
}  // namespace weft
