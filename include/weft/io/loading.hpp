// Loads named arrays into the leaves of a tree: all of them, or none.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "weft/io/leaves.hpp"
#include "weft/io/mapping.hpp"
#include "weft/io/messages.hpp"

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

/// Matches the entries of a file to the leaves of a tree. The constructor makes every check and every allocation, and
/// changes no value. `commit` then only copies, so a file that does not fit leaves the tree as it was.
class LoadPlan {
 public:
  enum class Types { convert, exact };
  /// Gives the elements of an entry, for a catalog that has only types and shapes. They must last until `commit`.
  using Unpack = std::function<Stored(const std::string& name)>;

  /// `origin` names the file in messages. `targets` must outlive the plan.
  LoadPlan(std::string origin, const Catalog& catalog, std::span<const LeafRef> targets,
           const io::LoadOptions& options = {}, Types types = Types::convert, Unpack unpack = {})
      : origin_(std::move(origin)), types_(types), unpack_(std::move(unpack)) {
    Mapper mapper(options.rules, text("cannot load ", origin_));
    std::vector<io::Rule> rules;
    for (const LeafRef& target : targets) rules.push_back(mapper.resolve(target.path, target.shape));
    mapper.require_all_used();

    for (std::size_t i = 0; i < targets.size(); ++i) plan(catalog, targets[i], rules[i], options.missing);
    for (const auto& entry : catalog) {
      for (const std::string& pattern : options.spare) {
        if (matches_pattern(pattern, entry.first)) used_.insert(entry.first);
      }
    }
    for (const auto& entry : catalog) {
      if (options.unused == io::Unused::ignore || used_.contains(entry.first)) continue;
      const std::size_t others = catalog.size() - used_.size() - 1;
      refuse_fit("no leaf takes its entry '", entry.first, "'", others > 0 ? text(", or ", others, " more") : "");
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

  void commit() const {
    for (const Copy& copy : copies_) {
      if (copy.skipped) continue;
      const LeafRef& target = copy.target;
      if (target.portion) {
        load_portion(copy.stored, target, copy.address);
      } else {
        convert_into(copy.stored, 0, copy.stored.size(), target.type, copy.address, *target.memory);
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

  /// An `Array` takes the shape that it has in the file, unless its rule reshapes the entry to fit it.
  static bool takes_shape(const LeafRef& target, const io::Rule& rule) {
    return target.array != nullptr && rule.file_shape.empty();
  }

  /// A portion may consist of many short runs. They are packed on the host, so that a device gets one copy.
  static void load_portion(const Stored& stored, const LeafRef& target, void* address) {
    const Index item = size_of(target.type);
    std::vector<std::byte> staged(target.portion->extent.size() * item);
    target.portion->for_each_run([&](Index in_whole, Index in_portion, Index count) {
      convert_into(stored, in_whole, count, target.type, staged.data() + in_portion * item);
    });
    if (!staged.empty()) target.memory->copy(address, staged.data(), staged.size());
  }

  /// Every part is escaped, since even the path of a leaf may come from a file, as the key of a map.
  template <class... Parts>
  [[noreturn]] void refuse_fit(const Parts&... cause) const {
    fail(origin_, " does not fit the model: ", excerpt(cause)..., ". Nothing was loaded.");
  }

  void plan(const Catalog& catalog, const LeafRef& target, const io::Rule& rule, io::Missing missing) {
    if (!first_sought_) first_sought_ = rule.from[0];
    std::optional<Stored> chosen;
    std::string tried;
    std::string_view chosen_name;
    for (const std::string& name : rule.from) {
      tried += text(tried.empty() ? "'" : " or '", name, "'");
      const auto found = catalog.find(name);
      if (found == catalog.end()) continue;
      used_.insert(name);
      const Stored stored = fitted(found->second, name, target, rule);
      if (!chosen) {
        chosen = stored;
        chosen_name = name;
      } else if (stored.shape() != chosen->shape() || !equal_as(stored, *chosen, target.type)) {
        refuse_fit("'", chosen_name, "' and '", name, "' both stand for ", name_in_messages(target),
                   ", but they differ");
      }
    }
    if (chosen) {
      copies_.push_back({target, *chosen, takes_shape(target, rule)});
    } else if (missing == io::Missing::error) {
      refuse_fit("it has no entry ", tried, rule.from[0] == target.path ? "" : text(" for ", name_in_messages(target)));
    }
  }

  /// The entry with its axes in the order of the leaf. Throws unless its shape and its elements fit the leaf.
  Stored fitted(const Stored& entry, const std::string& name, const LeafRef& target, const io::Rule& rule) const {
    const std::string subject =
        name == target.path ? name_in_messages(target) : text(name_in_messages(target), " (from '", name, "')");
    if (!entry.encoding().fault.empty()) refuse_fit(subject, " ", entry.encoding().fault);
    const std::string found = text(subject, " is ", entry.describe(), " in the file");
    if (!rule.permute.empty() && std::ssize(rule.permute) != entry.shape().rank)
      refuse_fit(found, ", but its rule permutes ", rule.permute.size(), " axes");
    if (!rule.file_shape.empty() && Mapper::file_shape(rule) != entry.shape())
      refuse_fit(found, ", but its rule says ", to_string(Mapper::file_shape(rule)));

    const Stored stored = entry.permuted(rule.permute);
    const bool shape_fits = target.array != nullptr || !rule.file_shape.empty() || stored.shape() == target.shape;
    if (!shape_fits || (types_ == Types::exact && !stored.holds(target.type))) {
      refuse_fit(found, rule.permute.empty() ? "" : text(", ", to_string(stored.shape()), " once permuted,"), " and ",
                 describe(target.type, target.shape), " in the model");
    }
    const Stored elements = unpack_ ? unpack_(name) : entry;
    if (const auto fault = conversion_fault(elements, 0, entry.size(), target.type)) refuse_fit(subject, " ", *fault);
    return elements.permuted(rule.permute);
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
  Types types_;
  Unpack unpack_;
  std::optional<std::string> first_sought_;  ///< The name in the file of the first leaf, for messages.
  std::set<std::string> used_;
  std::vector<Copy> copies_;
};

}  // namespace detail
}  // namespace weft
