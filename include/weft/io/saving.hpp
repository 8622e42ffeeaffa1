// Turns the leaves of a tree into the entries of a file, as a mapping says.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/io/leaves.hpp"
#include "weft/io/mapping.hpp"

namespace weft::detail {

struct SaveSources {
  std::vector<LeafRef> leaves;
  /// By path, those that have no storage, and are computed when they are written.
  std::map<std::string, std::function<LeafRef()>> computed = {};
};

/// The entries of a file, and the leaves that each is made of.
class SavePlan {
 public:
  /// Each message starts with `context`.
  SavePlan(SaveSources sources, const io::Mapping& rules, const std::string& context)
      : sources_(std::move(sources)), places_(Mapper(rules, context).locate(sources_.leaves)) {
    std::map<std::string, std::size_t> shared;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const LeafRef& leaf = sources_.leaves[i];
      const Located& place = places_[i];
      if (!place.permute.empty() && std::ssize(place.permute) != place.shape.rank) {
        fail(context, ": ", leaf.path, " is ", describe(leaf.type, leaf.shape), ", but its rule permutes ",
             place.permute.size(), " axes");
      }
      const std::size_t first =
          place.split ? shared.emplace(place.from[0], entries_.size()).first->second : entries_.size();
      if (first == entries_.size()) {
        add_entries(i);
      } else if (entries_[first].type != leaf.type || entries_[first].shape != place.entry_shape(0) ||
                 places_[parts_[first][0].leaf].split != place.split) {
        fail(context, ": ", leaf.path, " is ", describe(leaf.type, leaf.shape),
             ", and does not fit the other leaves of '", place.from[0], "'");
      } else {
        parts_[first].push_back({i, place.offset});
        std::ranges::sort(parts_[first], {}, &Part::offset);
      }
    }
  }

  /// They have only a name, a type and a shape.
  const std::vector<LeafRef>& entries() const { return entries_; }

  void stream(const LeafRef& entry, ByteSink sink) const {
    std::deque<HostElements> held;
    std::vector<Stored> pieces;
    for (const Part& part : parts_[&entry - entries_.data()]) {
      const LeafRef& leaf = sources_.leaves[part.leaf];
      const Located& place = places_[part.leaf];
      const auto computed = sources_.computed.find(leaf.path);
      held.emplace_back(computed == sources_.computed.end() ? leaf : computed->second());
      const Stored whole = held.back().as(place.shape, place.permute);
      pieces.push_back(place.join ? whole.sliced(*place.join, part.offset, entry.shape[*place.join]) : whole);
    }
    const std::optional<int> axis = places_[parts_[&entry - entries_.data()][0].leaf].split;
    stream_as(axis ? Stored(std::move(pieces), *axis) : pieces[0], 0, entry.shape.size(), entry.type, sink);
  }

 private:
  struct Part {
    std::size_t leaf;
    Index offset;  ///< Of the leaf in an entry that is split, or of the entry in a leaf that is joined.
  };

  void add_entries(std::size_t leaf) {
    const Located& place = places_[leaf];
    Index offset = place.offset;
    for (std::size_t i = 0; i < (place.join ? place.from.size() : 1); ++i) {
      entries_.push_back({place.from[i], sources_.leaves[leaf].type, place.entry_shape(i)});
      parts_.push_back({{leaf, offset}});
      if (place.join) offset += place.lengths[i];
    }
  }

  SaveSources sources_;
  std::vector<Located> places_;
  std::vector<LeafRef> entries_;
  std::vector<std::vector<Part>> parts_;
};

}  // namespace weft::detail
