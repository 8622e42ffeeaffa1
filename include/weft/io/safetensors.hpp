// Trees in files of the safetensors format, keyed by leaf path.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "weft/data/mapped_file.hpp"
#include "weft/io/loading.hpp"
#include "weft/io/safetensors_writer.hpp"

namespace weft::io {

/// An open file, mapped into memory. Its header has been checked, and its entries are read on demand.
class Safetensors {
 public:
  template <class = void>
  explicit Safetensors(const std::filesystem::path& path)
      : file_(std::make_shared<const detail::MappedFile>(path)),
        contents_(detail::parse_safetensors(file_->bytes(), path.string())) {}

  const Metadata& metadata() const { return contents_.metadata; }
  bool contains(std::string_view name) const { return contents_.entries.contains(name); }

  /// In alphabetical order.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : contents_.entries) all.push_back(entry.first);
    return all;
  }

  /// As the format spells it: "F32", "BF16", "I16".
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

  /// As `load_safetensors`.
  template <class Tree>
  void load(Tree& tree, const LoadOptions& options = {}) const {
    std::vector<detail::Target> targets;
    detail::add_targets(targets, "", tree);
    detail::Loading(file_->path().string(), contents_.entries, targets, options).commit();
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    detail::fail(detail::cannot_read(file_->path().string(), cause...));
  }

  const detail::Stored& at(std::string_view name) const {
    const auto found = contents_.entries.find(name);
    if (found == contents_.entries.end()) refuse_with("it has no entry '", name, "'");
    return found->second;
  }

  AnyArray read(std::string_view name, DType wanted, Index first, const Shape& sizes) const {
    const detail::Stored& stored = at(name);
    const Index count = sizes.size();
    if (first < 0 || count < 0 || count > stored.size() - first)
      refuse_with("'", name, "' is ", stored.describe(), ", and has no ", count, " elements from number ", first,
                  " on");
    if (const auto fault = detail::conversion_fault(stored, first, count, wanted)) refuse_with("'", name, "' ", *fault);
    AnyArray array(detail::Internals{}, wanted, sizes);
    detail::convert_into(stored, first, count, wanted, array.address({}));
    return array;
  }

  std::shared_ptr<const detail::MappedFile> file_;
  detail::SafetensorsContents contents_;
};

/// Saves each leaf under its path, or as `rules` say. The file appears whole, or not at all.
template <class Tree>
void save_safetensors(const std::filesystem::path& path, const Tree& tree, const Metadata& metadata = {},
                      const Mapping& rules = {}) {
  std::vector<detail::Source> sources;
  static_assert(!detail::Portioned<Tree>, "weft: one file holds whole leaves; unshard the value, or use a checkpoint");
  detail::add_sources(sources, "", tree);
  detail::write_safetensors(path, std::move(sources), metadata, rules);
}

/// Loads in place: each tensor keeps its device, and its address if that is pinned. An `Array` takes the file's shape.
/// After an error no leaf has changed.
template <class Tree>
void load_safetensors(const std::filesystem::path& path, Tree& tree, const LoadOptions& options = {}) {
  Safetensors(path).load(tree, options);
}

/// Loads into a new `Tree` on the host.
template <class Tree>
Tree load_safetensors(const std::filesystem::path& path, const LoadOptions& options = {}) {
  Tree tree{};
  Safetensors(path).load(tree, options);
  return tree;
}

}  // namespace weft::io
