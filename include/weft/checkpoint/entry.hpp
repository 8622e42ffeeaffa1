// The named values of a checkpoint, and how each kind of value gives up its leaves and takes them back.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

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

/// Stands in for a strategy where there is none.
struct NoStrategy {};

/// Where a checkpoint is to be restored to.
struct Destinations {
  std::vector<std::string> names;
  std::vector<Target> targets;
  /// Every process runs these once the targets are loaded.
  std::vector<std::function<void()>> finishers;
  /// Sees the checkpoint's metadata first. It may throw, or name leaves that are not to be loaded.
  std::function<std::vector<std::string>(const io::Metadata&)> leaves_to_keep = {};
};

/// The members of an ensemble diverge one by one, and metrics only report on a run.
enum class EntryKind { state, ensemble, metrics };

/// The leaves of some entries, as this process has them.
struct Contents {
  struct Traits {
    EntryKind kind;
    train::EntryOptions options;
  };

  std::vector<Source> sources;
  std::map<std::string, Traits, std::less<>> entries;

  EntryKind kind_of(std::string_view path) const { return traits_of(path).kind; }
  /// Whether the leaf is one number, or one for each member of an ensemble.
  bool is_scalar(const Source& source) const {
    return (source.portion ? source.portion->whole : source.shape).rank ==
           (kind_of(source.path) == EntryKind::ensemble ? 1 : 0);
  }
  bool may_hold_nan(std::string_view path) const {
    return traits_of(path).options.may_hold_nan || kind_of(path) == EntryKind::metrics;
  }
  const Traits& traits_of(std::string_view path) const {
    const auto found = entries.find(path.substr(0, path.find('.')));
    if (found == entries.end()) fail("another process saves ", path, ". Every process must give the same entries");
    return found->second;
  }
};

/// Specialize this for another kind of value. Every process calls `save` or `restore`, so they may use collectives.
template <class Tree>
struct EntryAccess {
  static_assert(!has_part<IsVarying, Tree>(),
                "weft: a Varying inside a struct, tuple or container cannot be checkpointed; give it its own entry");
  static constexpr EntryKind kind = EntryKind::state;

  static void save(auto& /*strategy*/, std::string_view name, const Tree& tree, std::vector<Source>& sources) {
    add_sources(sources, name, tree);
  }
  static void restore(auto& /*strategy*/, std::string_view name, Tree& tree, Destinations& destinations) {
    add_targets(destinations.targets, name, tree);
  }
};

template <class Tree, Name... Axes>
struct EntryAccess<Varying<Tree, Axes...>> {
  using Value = Varying<Tree, Axes...>;
  static constexpr EntryKind kind = Value::is_mirrored ? EntryKind::state : EntryKind::metrics;

  static void save(auto& strategy, std::string_view name, const Value& value, std::vector<Source>& sources) {
    check(strategy, name, value);
    if constexpr (Value::is_mirrored) {
      add_sources(sources, name, *value);
    } else {
      const auto whole = std::make_shared<const Tree>(strategy.read(value));
      const std::size_t first = sources.size();
      add_sources(sources, name, *whole);
      for (Source& source : std::span(sources).subspan(first)) source.owner = whole;
    }
  }

  static void restore(auto& strategy, std::string_view name, Value& value, Destinations& destinations) {
    check(strategy, name, value);
    if constexpr (Value::is_mirrored) {
      for (Tree& copy : Replicas::of(value)) add_targets(destinations.targets, name, copy);
    } else {
      const auto whole = std::make_shared<Tree>(strategy.read(value));
      add_targets(destinations.targets, name, *whole);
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
Contents contents_of([[maybe_unused]] Strategy& strategy, const train::Entry<Values>&... entries) {
  checked_entry_names({entries.name...});
  Contents all{{}, {{entries.name, {EntryAccess<std::remove_cvref_t<Values>>::kind, entries.options}}...}};
  (EntryAccess<std::remove_cvref_t<Values>>::save(strategy, entries.name, entries.value, all.sources), ...);
  return all;
}

template <class Strategy, class... Values>
Destinations destinations_of([[maybe_unused]] Strategy& strategy, const train::Entry<Values>&... entries) {
  static_assert((!std::is_const_v<std::remove_reference_t<Values>> && ...),
                "weft: a checkpoint cannot be restored into a const value or a temporary");
  Destinations all{checked_entry_names({entries.name...}), {}, {}};
  (EntryAccess<std::remove_cvref_t<Values>>::restore(strategy, entries.name, entries.value, all), ...);
  return all;
}

}  // namespace detail
}  // namespace weft
