// What the formats with named arrays have in common: listing them, reading one, and loading them into a tree.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "weft/data/mapped_file.hpp"
#include "weft/io/model_config_check.hpp"
#include "weft/io/recoding.hpp"

namespace weft::detail {

/// An entry whose elements can be read.
struct Unpacked {
  Stored stored;
  std::shared_ptr<const void> owner = {};  ///< Of the elements, unless they lie in the file.
};

/// The base of `io::Safetensors` and `io::Npz`. Copies share the mapped files.
class ArrayFile {
 public:
  bool contains(std::string_view name) const { return entries_.contains(name); }

  /// In alphabetical order.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : entries_) all.push_back(entry.first);
    return all;
  }

  /// As safetensors spells it: "F32", "BF16", "I16".
  std::string_view type(std::string_view name) const { return at(name).encoding().name; }
  Shape shape(std::string_view name) const { return at(name).shape(); }

  /// One entry, converted to `T`.
  template <Element T>
  Array<T> read(std::string_view name) const {
    return read(name, dtype_of<T>, 0, shape(name)).template as<T>();
  }

  /// `count` of its elements from number `first` on, in row-major order, with the shape [count].
  template <Element T>
  Array<T> read(std::string_view name, Index first, Index count) const {
    return read(name, dtype_of<T>, first, {1, {count}}).template as<T>();
  }

  /// Loads in place: each tensor keeps its device, and its address if that is pinned. An `Array` takes the file's
  /// shape. Every check comes before the first leaf changes.
  template <class Tree>
  void load(Tree& tree, const io::LoadOptions& options = {}) const {
    // Without rules the file has Weft's own names, and a config.json beside it describes some other file.
    if (options.config == io::ModelConfig::check && !options.rules.empty())
      check_model_config<typename WholeTree<Tree>::Type>(path_);
    require_loadable(tree);
    io::LoadOptions all = options;
    add_omitted_paths<Tree>(all.spare, "");
    load_leaves(LoadTargets(tree, [&](const std::string& leaf) { return has_leaf(leaf, options.rules); }), all);
  }

 protected:
  explicit ArrayFile(std::filesystem::path path) : path_(std::move(path)) {}

  /// The bytes of a file, which stay mapped as long as this lives.
  std::span<const std::byte> map(const std::filesystem::path& path) {
    return files_.emplace_back(std::make_shared<const MappedFile>(path))->bytes();
  }

  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    fail(cannot_read(path_.string(), cause...));
  }

  Catalog entries_;
  /// If it is set, `entries_` has only types and shapes, and this gives the elements.
  std::function<Unpacked(std::string_view name)> unpack_;

 private:
  const Stored& at(std::string_view name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) refuse_with("it has no entry '", name, "'");
    if (const std::string_view fault = found->second.encoding().fault; !fault.empty())
      refuse_with("'", name, "' ", fault);
    return found->second;
  }

  void require_unchanged() const {
    for (const auto& file : files_) file->require_unchanged();
  }

  AnyArray read(std::string_view name, DType wanted, Index first, const Shape& sizes) const {
    const Stored& listed = at(name);
    const Index count = sizes.size();
    if (first < 0 || count < 0 || count > listed.size() - first)
      refuse_with("'", name, "' is ", listed.describe(), ", and has no ", count, " elements from number ", first,
                  " on");
    require_unchanged();
    const Unpacked entry = unpack_ ? unpack_(name) : Unpacked{listed};
    if (const auto fault = conversion_fault(entry.stored, first, count, wanted)) refuse_with("'", name, "' ", *fault);
    AnyArray array(Internals{}, wanted, sizes);
    convert_into(entry.stored, first, count, wanted, array.address({}));
    require_unchanged();
    return array;
  }

  bool has_leaf(const std::string& leaf, const io::Mapping& rules) const {
    const std::vector<std::string> wanted = Mapper(rules, text("cannot load ", path_.string())).names_of(leaf);
    return std::any_of(wanted.begin(), wanted.end(), [&](const std::string& name) { return contains(name); });
  }

  void load_leaves(const LoadTargets& targets, const io::LoadOptions& options) const {
    require_unchanged();
    std::map<std::string, Unpacked> unpacked;
    LoadHooks hooks{.fillers = targets.fillers};
    if (unpack_) {
      hooks.unpack = [&](const std::string& name) {
        if (!unpacked.contains(name)) unpacked.emplace(name, unpack_(name));
        return unpacked.at(name).stored;
      };
    }
    hooks.release = [&] {
      for (const auto& file : files_) file->release_pages();
    };
    LoadPlan plan(path_.string(), entries_, targets.leaves, options, std::move(hooks));
    plan.require_a_match(entries_);
    plan.commit();
    targets.finish();
    require_unchanged();
  }

  std::filesystem::path path_;
  std::vector<std::shared_ptr<const MappedFile>> files_;
};

}  // namespace weft::detail
