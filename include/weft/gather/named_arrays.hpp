// What a gather returns: an array for each leaf of a tree, found by the leaf's path.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/tensor/array.hpp"

namespace weft {

struct NamedArray {
  std::string path;
  AnyArray array;
};

/// Arrays in the alphabetical order of their paths. `None` and empty optionals have no leaves, and so no entries.
class NamedArrays {
 public:
  NamedArrays() = default;
  NamedArrays(detail::Internals /*key*/, std::vector<NamedArray> sorted) : entries_(std::move(sorted)) {}
  NamedArrays(const NamedArrays&) = default;
  NamedArrays(NamedArrays&&) noexcept = default;
  NamedArrays& operator=(NamedArrays other) & noexcept {
    entries_.swap(other.entries_);
    return *this;
  }
  ~NamedArrays() = default;

  /// The array of one leaf, whose storage it shares. A tree that is itself a leaf has the empty path.
  template <class T>
  Array<T> at(std::string_view path = "") const {
    const NamedArray* const entry = find(path);
    if (entry == nullptr) detail::fail("there is no array '", path, "'. ", listing());
    if (entry->array.type() != dtype_of<T>)
      detail::fail("'", path, "' holds ", name_of(entry->array.type()), ", not ", name_of(dtype_of<T>));
    return entry->array.template as<T>();
  }

  bool contains(std::string_view path) const { return find(path) != nullptr; }
  bool empty() const { return entries_.empty(); }
  Index size() const { return std::ssize(entries_); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  const NamedArray* find(std::string_view path) const {
    const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                            [&](const NamedArray& entry) { return entry.path < path; });
    return found != entries_.end() && found->path == path ? &*found : nullptr;
  }

  std::string listing() const {
    if (empty()) return "There are none: the tree had no leaves, or was gathered to another process";
    constexpr Index most = 20;
    std::string paths = "The paths are";
    for (Index i = 0; i < size() && i < most; ++i) paths += detail::text(i > 0 ? ", '" : " '", entries_[i].path, "'");
    return size() > most ? detail::text(paths, " and ", size() - most, " more") : paths;
  }

  std::vector<NamedArray> entries_;
};

}  // namespace weft
