// Keeps whole parts of a pipeline in memory, up to a limit, so that later passes need not read them.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/pipeline/parts.hpp"
#include "weft/tree/pfr.hpp"

namespace weft::detail {

/// The memory that a value owns, beyond its own size.
template <class T>
Index owned_bytes([[maybe_unused]] const T& value) {
  if constexpr (requires { value.owned_bytes(); }) {
    return value.owned_bytes();
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    return 0;
  } else if constexpr (Symbolic<T>) {
    return Index{sizeof(Buffer)} + T::size() * Index{sizeof(typename T::value_type)};
  } else if constexpr (std::ranges::sized_range<T>) {
    using Element = std::ranges::range_value_t<T>;
    Index bytes = std::ranges::ssize(value) * Index{sizeof(Element)};
    if constexpr (!std::is_trivially_copyable_v<Element>) {
      for (const Element& element : value) bytes += owned_bytes(element);
    }
    return bytes;
  } else if constexpr (requires { value.first, value.second; }) {
    return owned_bytes(value.first) + owned_bytes(value.second);
  } else {
    static_assert(std::is_aggregate_v<T>, "weft: a cache cannot measure this type; give it a member owned_bytes()");
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return (owned_bytes(child<I>(value)) + ...);
    }(std::make_index_sequence<child_count<T>()>{});
  }
}

/// It evaluates nothing itself. A part is kept if a pass happens to make all its values, and they fit.
template <class T>
class PartCache : public std::enable_shared_from_this<PartCache<T>> {
 public:
  explicit PartCache(Index most_bytes) : room_(most_bytes) {}

  ItemStream<T> open(const PartOpener<T>& source, const Reading& reading, const PartShare& share) {
    const Name name{share.part, reading.shard, reading.shards};
    std::unique_lock lock(mutex_);
    const auto known = parts_.find(name);
    if (known != parts_.end()) return replay(known->second);
    lock.unlock();
    return [items = source(reading, share), filling = std::make_shared<Filling>(this->shared_from_this(), name)] {
      std::optional<Item<T>> item = items();
      const std::size_t place = filling->note(item);
      if (item) item->make = [make = std::move(item->make), filling, place] { return filling->keep(place, make()); };
      return item;
    };
  }

 private:
  using Name = std::tuple<Index, int, int>;
  using Entry = std::pair<Origin, T>;
  using Entries = std::map<std::size_t, Entry>;
  /// What a map's node takes beside its entry, with room for the allocator's own records.
  static constexpr Index node_bytes = 96;

  /// Collects the items of one part. If the part is not read to its end, or does not fit, its bytes are released.
  class Filling {
   public:
    Filling(std::shared_ptr<PartCache> cache, const Name& name) : cache_(std::move(cache)), name_(name) {}
    Filling(const Filling&) = delete;
    Filling& operator=(const Filling&) = delete;
    ~Filling() {
      const std::scoped_lock lock(cache_->mutex_);
      cache_->room_ += bytes_;
    }

    /// Returns the place of the next item, if there is one.
    std::size_t note(const std::optional<Item<T>>& item) {
      const std::scoped_lock lock(cache_->mutex_);
      if (item) origins_.push_back(item->origin);
      ended_ = !item;
      commit_if_whole();
      return origins_.size() - 1;
    }

    T keep(std::size_t place, T value) {
      // The first item is also charged for the part itself: its node in `parts_`, and its own map.
      const Index bytes = node_bytes * (place == 0 ? 3 : 1) + Index{sizeof(Entry)} + owned_bytes(value);
      const std::scoped_lock lock(cache_->mutex_);
      if (fits_ && bytes <= cache_->room_) {
        entries_.try_emplace(place, origins_[place], value);
        cache_->room_ -= bytes;
        bytes_ += bytes;
        commit_if_whole();
      } else {
        fits_ = false;
        entries_.clear();
        cache_->room_ += std::exchange(bytes_, 0);
      }
      return value;
    }

   private:
    void commit_if_whole() {
      if (!ended_ || entries_.size() < origins_.size()) return;
      if (cache_->parts_.try_emplace(name_, std::move(entries_)).second) bytes_ = 0;
    }

    std::shared_ptr<PartCache> cache_;
    Name name_;
    std::vector<Origin> origins_;
    Entries entries_;
    Index bytes_ = 0;
    bool fits_ = true;
    bool ended_ = false;
  };

  ItemStream<T> replay(const Entries& entries) {
    return [cache = this->shared_from_this(), next = entries.begin(), end = entries.end()]() mutable {
      if (next == end) return std::optional<Item<T>>();
      const Entry& entry = next++->second;
      return std::optional(Item<T>{[cache, &entry] { return entry.second; }, entry.first});
    };
  }

  std::mutex mutex_;
  Index room_;
  std::map<Name, Entries> parts_;  ///< None is ever changed or removed.
};

}  // namespace weft::detail
