// The bad records that a pipeline has been allowed to skip.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "weft/core/error.hpp"
#include "weft/core/shape.hpp"

namespace weft {

/// Counts the bad records that this process has met, each once however often it is read. Copies share the count.
class SkippedRecords {
 public:
  /// One more than `most` is an error.
  explicit SkippedRecords(Index most) : most_(most) {
    if (most < 0) detail::fail("the most records to skip cannot be ", most);
  }

  Index count() const {
    const std::scoped_lock lock(state_->mutex);
    return std::ssize(state_->records);
  }

  /// What was wrong with each of the first hundred, and where it is.
  std::vector<std::string> reasons() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->reasons;
  }

  /// Counts a bad `record`, or throws if that is one too many.
  void add(const std::string& record, std::string_view cause) const {
    const std::scoped_lock lock(state_->mutex);
    if (state_->records.contains(record)) return;
    if (most_ == 0) detail::fail(record, ": ", cause);
    if (std::ssize(state_->records) == most_)
      detail::fail(record, ": ", cause, ". The limit of ", most_, " skipped records has been reached");
    state_->records.insert(record);
    if (state_->reasons.size() < 100) state_->reasons.push_back(detail::text(record, ": ", cause));
  }

 private:
  struct State {
    std::mutex mutex;
    std::set<std::string> records;
    std::vector<std::string> reasons;
  };

  Index most_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace weft
