// `check_nans`: names the first kernel that writes a NaN.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "weft/plan/listing.hpp"
#include "weft/plan/watcher.hpp"

namespace weft {
namespace detail {

/// The position of the first NaN in a place, or its `count`.
inline Index find_nan(const void* address, const Place& place, const Memory& memory) {
  Index position = place.count;
  with_type(place.type, [&]<class T>(std::type_identity<T> /*type*/) {
    if constexpr (FloatElement<T>) {
      std::vector<T> elements(static_cast<std::size_t>(place.count));
      memory.copy(elements.data(), address, elements.size() * sizeof(T));
      position = std::ranges::find_if(elements, [](T x) { return std::isnan(Compute<T>(x)); }) - elements.begin();
    }
  });
  return position;
}

/// A plan runs to its end before it throws, so that no replica is left waiting in a collective.
class NanChecker final : public Watcher {
 public:
  void note(const Finished& finished) override {
    const std::scoped_lock lock(mutex_);
    if (first_.empty()) first_ = report(finished);
  }

  void note_end() override {
    const std::scoped_lock lock(mutex_);
    if (!first_.empty()) fail(first_);
  }

 private:
  static std::string report(const Finished& finished) {
    const PlanView& plan = finished.plan;
    const std::span<const Place> places = plan.places_of(*finished.site.launch);
    for (std::size_t slot = 0; slot < places.size(); ++slot) {
      const Place place = places[slot].among(plan.shards);
      // A loop that stops early leaves the rest of its stacks unwritten.
      const bool is_whole =
          place.written && (place.stride == 0 || plan.kernel_of(*finished.site.launch).repeat == Repeat::fixed);
      const Index position = is_whole ? find_nan(finished.addresses[slot], place, finished.memory) : place.count;
      if (position == place.count) continue;
      const Listing listing(plan);
      const auto& line = listing.line_of(finished.site);
      return text("launch ", line.number, iterations_of(finished), " wrote a NaN to element ", position, " of ",
                  describe(plan, line.places[slot]), ". It is ", describe(plan, *line.kernel), " (",
                  describe(plan, line.places), ")", line.owner.empty() ? "" : ", of ", line.owner);
    }
    return {};
  }

  static std::string iterations_of(const Finished& finished) {
    std::string words;
    for (const Site* site = &finished.site; site->caller != nullptr; site = site->caller) {
      if (finished.plan.kernel_of(*site->caller->launch).iterations > 0)
        words += text(" in iteration ", site->iteration);
    }
    return words;
  }

  std::mutex mutex_;
  std::string first_;
};

}  // namespace detail

/// Calls `work()`. Once a kernel on any thread has written a NaN, each compiled call ends with an `Error` that names
/// it.
template <std::invocable Work>
void check_nans(const Work& work) {
  detail::Watcher::watch(std::make_shared<detail::NanChecker>(), [&] { work(); });
}

}  // namespace weft
