// Task functions and their futures. Arguments and results travel as bytes on every transport.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "weft/parameter_server/outcome.hpp"
#include "weft/parameter_server/registry.hpp"
#include "weft/replicas/packed_tree.hpp"

namespace weft {

/// Names a task function that every process has registered.
template <class Result, class... Args>
struct Task {
  std::shared_ptr<const detail::ps::TaskFunction> function;
};

/// The result of a scheduled task. Copies share it, and may outlive the coordinator and the strategy.
template <class Result>
class Future {
 public:
  explicit Future(std::shared_ptr<const detail::ps::Outcome> outcome) : outcome_(std::move(outcome)) {}

  /// Whether `fetch` would return or throw at once.
  bool ready() const { return outcome().is_settled(); }

  /// Waits until the task has completed and its push has been applied, and returns its result, on the host. It throws
  /// the task's error, or `TaskCancelled`.
  Result fetch() const {
    [[maybe_unused]] const std::string& bytes = outcome().wait();
    if constexpr (!std::is_void_v<Result>) return detail::tree_from_bytes<Result>(bytes);
  }

 private:
  const detail::ps::Outcome& outcome() const {
    if (!outcome_) detail::fail("a future was used after it had been moved from");
    return *outcome_;
  }

  std::shared_ptr<const detail::ps::Outcome> outcome_;
};

}  // namespace weft
