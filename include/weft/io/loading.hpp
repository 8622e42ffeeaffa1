// Loads named arrays into the leaves of a tree: all of them, or none.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "weft/io/leaves.hpp"
#include "weft/io/mapping.hpp"
#include "weft/io/messages.hpp"
#include "weft/io/windowed_reader.hpp"

namespace weft {
namespace io {

/// What becomes of an entry that no leaf uses.
enum class Unused { error, ignore };
/// What becomes of a leaf that the file lacks.
enum class Missing { error, keep };
/// Whether a model such as `Bert` must agree with the transformers package's config.json beside its weights.
enum class ModelConfig { check, ignore };

struct LoadOptions {
  Mapping rules = {};
  Unused unused = Unused::error;
  Missing missing = Missing::error;
  std::vector<std::string> spare = {};  ///< Patterns of the entries that may go unused in any case.
  ModelConfig config = ModelConfig::check;
};

}  // namespace io

namespace detail {

/// What only some kinds of file, or of tree, need of a `LoadPlan`.
struct LoadHooks {
  bool converts = true;  ///< Otherwise the element types must be equal.
  /// Gives the elements of an entry, for a catalog that has only types and shapes. They must last until `commit`.
  std::function<Stored(const std::string& name)> unpack = {};
  /// Called whenever a few MiB have been read, so that their pages need not stay in memory.
  std::function<void()> release = {};
  /// By path, the targets that have no storage of their own, and take their elements in another form.
  std::map<std::string, std::function<void(const Stored&)>> fillers = {};
};

/// Matches the entries of a file to the leaves of a tree. The constructor makes every check and every allocation, and
/// changes no value. `commit` then only copies, so a file that does not fit leaves the tree as it was.
class LoadPlan {
 public:
  /// `origin` names the file in messages. `targets` must outlive the plan.
  LoadPlan(std::string origin, const Catalog& catalog, std::span<const LeafRef> targets,
           const io::LoadOptions& options = {}, LoadHooks hooks = {})
      : origin_(std::move(origin)), hooks_(std::move(hooks)), reader_(hooks_.release) {
    const std::vector<Located> places = Mapper(options.rules, text("cannot load ", origin_)).locate(targets);
    std::set<std::string_view> sought;
    for (const Located& place : places) sought.insert(place.from.begin(), place.from.end());
    std::vector<std::string_view> unused;
    for (const auto& entry : catalog) {
      const auto spares = [&](const std::string& pattern) { return matches_pattern(pattern, entry.first); };
      if (!sought.contains(entry.first) && std::none_of(options.spare.begin(), options.spare.end(), spares))
        unused.emplace_back(entry.first);
    }
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const std::optional<std::string> lacking = plan(catalog, targets[i], places[i]);
      if (lacking && options.missing == io::Missing::error) refuse_missing(*lacking, targets[i], places[i], unused);
    }
    if (!unused.empty() && options.unused == io::Unused::error) {
      refuse_with_hint(nearest_names(unused[0], {sought.begin(), sought.end()}, "names that the model takes"),
                       "no leaf takes its entry '", unused[0], "'",
                       unused.size() > 1 ? text(", or ", unused.size() - 1, " more") : "");
    }
    for (Copy& copy : copies_) allocate(copy);
  }

  /// Leaves the leaf at `path` as it is, on every replica.
  void skip(std::string_view path) {
    for (Copy& copy : copies_) copy.skipped = copy.skipped || copy.target.path == path;
  }

  /// Throws if `commit` would change no leaf, unless both the catalog and the tree are empty.
  void require_a_match(const Catalog& catalog) const {
    if (!copies_.empty() || (catalog.empty() && !first_sought_)) return;
    const std::string offered =
        catalog.empty() ? "The file is empty" : text("The file has '", catalog.begin()->first, "'");
    if (!first_sought_)
      refuse_fit("the model has no leaves. ", offered, ". Give its vectors and maps their elements first");
    refuse_fit("no entry has the name of any leaf. ", offered, ", and the model wants '", *first_sought_,
               "'. Give rules that map the names");
  }

  void commit() {
    for (const Copy& copy : copies_) {
      if (copy.skipped) continue;
      const LeafRef& target = copy.target;
      if (const auto filler = hooks_.fillers.find(target.path); filler != hooks_.fillers.end()) {
        filler->second(copy.stored);
        reader_.note_read(copy.stored.size() * copy.stored.encoding().bytes());
      } else {
        const Portion portion = target.portion.value_or(Portion::all_of(copy.stored.shape()));
        reader_.load(copy.stored, portion, target.type, copy.address, *target.memory);
      }
      if (copy.reshaped) target.array->assign({}, *copy.reshaped);
    }
  }

 private:
  struct Copy {
    const LeafRef& target;
    Stored stored;
    bool takes_shape;
    bool skipped = false;
    void* address = nullptr;
    std::optional<AnyArray> reshaped = {};  ///< The new storage of an `Array` whose shape changes.
  };

  static std::string name_in_messages(const LeafRef& target) { return target.path.empty() ? "the array" : target.path; }

  /// An `Array` takes the shape that it has in the file, unless its rule goes by the shape that it has now.
  static bool takes_shape(const LeafRef& target, const io::Rule& rule) {
    return target.array != nullptr && rule.file_shape.empty() && !rule.split && !rule.join;
  }

  /// Every part of the `cause` is escaped, since even the path of a leaf may come from a file, as the key of a map.
  template <class... Parts>
  [[noreturn]] void refuse_with_hint(std::string_view hint, const Parts&... cause) const {
    fail(origin_, " does not fit the model: ", excerpt(cause)..., hint, ". Nothing was loaded.");
  }
  template <class... Parts>
  [[noreturn]] void refuse_fit(const Parts&... cause) const {
    refuse_with_hint("", cause...);
  }

  [[noreturn]] void refuse_missing(const std::string& lacking, const LeafRef& target, const Located& place,
                                   const std::vector<std::string_view>& unused) const {
    refuse_with_hint(nearest_names(place.from[0], unused, "entries that no leaf takes"), "it has no entry ", lacking,
                     place.from[0] == target.path ? "" : text(" for ", name_in_messages(target)));
  }

  /// Notes the copy for one leaf. If the file lacks it, this returns the names that were tried.
  std::optional<std::string> plan(const Catalog& catalog, const LeafRef& target, const Located& place) {
    if (!first_sought_) first_sought_ = place.from[0];
    std::vector<Stored> found;
    std::string_view first_name;
    std::string lacking;
    for (std::size_t i = 0; i < place.from.size(); ++i) {
      const std::string& name = place.from[i];
      const auto entry = catalog.find(name);
      if (entry == catalog.end()) {
        lacking += text(lacking.empty() ? "'" : " or '", name, "'");
        continue;
      }
      found.push_back(fitted(entry->second, name, target, place, i));
      if (found.size() == 1) {
        first_name = name;
      } else if (place.join && &found.back().encoding() != &found[0].encoding()) {
        refuse_fit("'", first_name, "' and '", name, "' are parts of ", name_in_messages(target),
                   " of different types");
      } else if (!place.join && (found.back().shape() != found[0].shape() ||
                                 !reader_.are_equal(found.back(), found[0], target.type))) {
        refuse_fit("'", first_name, "' and '", name, "' both stand for ", name_in_messages(target),
                   ", but they differ");
      }
    }
    if (found.empty()) return lacking;
    if (hooks_.fillers.contains(target.path) && !place.file_shape.empty())
      refuse_fit("a rule cannot reshape ", name_in_messages(target), ", which is quantized as it loads");
    if (place.join && !lacking.empty())
      refuse_fit("it has '", first_name, "', but no entry ", lacking, " for the rest of ", name_in_messages(target));
    const Stored whole = place.join ? Stored(std::move(found), *place.join) : found[0];
    copies_.push_back({target, whole.permuted(place.permute), takes_shape(target, place)});
    return std::nullopt;
  }

  /// What the leaf takes of its entry `number`, with the file's order of axes. Throws unless the shape and the elements
  /// fit.
  Stored fitted(const Stored& entry, const std::string& name, const LeafRef& target, const Located& place,
                std::size_t number) {
    const std::string subject =
        name == target.path ? name_in_messages(target) : text(name_in_messages(target), " (from '", name, "')");
    if (!entry.encoding().fault.empty()) refuse_fit(subject, " ", entry.encoding().fault);
    const std::string found = text(subject, " is ", entry.describe(), " in the file");
    if (!place.permute.empty() && std::ssize(place.permute) != entry.shape().rank)
      refuse_fit(found, ", but its rule permutes ", place.permute.size(), " axes");

    const bool rule_gives_shape = place.split || place.join || !place.file_shape.empty();
    if (rule_gives_shape && place.entry_shape(number) != entry.shape())
      refuse_fit(found, ", but its rule says ", to_string(place.entry_shape(number)));
    const Shape permuted = entry.permuted(place.permute).shape();
    const bool shape_fits = rule_gives_shape || target.array != nullptr || permuted == target.shape;
    if (!shape_fits || (!hooks_.converts && !entry.holds(target.type))) {
      refuse_fit(found, place.permute.empty() ? "" : text(", ", to_string(permuted), " once permuted,"), " and ",
                 describe(target.type, target.shape), " in the model");
    }
    Stored elements = hooks_.unpack ? hooks_.unpack(name) : entry;
    if (place.split) elements = elements.sliced(*place.split, place.offset, place.shape[*place.split]);
    // This checks all the elements and not only a portion, so that every process of a job comes to the same verdict.
    if (const auto fault = reader_.find_fault(elements, target.type)) refuse_fit(subject, " ", *fault);
    return elements;
  }

  void allocate(Copy& copy) const {
    const LeafRef& target = copy.target;
    try {
      const bool reshapes = copy.takes_shape && copy.stored.shape() != target.shape;
      copy.address = reshapes ? copy.reshaped.emplace(Internals{}, target.type, copy.stored.shape()).address({})
                              : target.make_writable();
    } catch (const Error& error) {
      fail("cannot load ", excerpt(name_in_messages(target)), " from ", origin_, ": ", cause_of(error),
           ". Nothing was loaded.");
    }
  }

  std::string origin_;
  LoadHooks hooks_;
  WindowedReader reader_;
  std::optional<std::string> first_sought_;  ///< The name in the file of the first leaf, for messages.
  std::vector<Copy> copies_;
};

}  // namespace detail
}  // namespace weft
