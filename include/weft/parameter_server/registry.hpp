// The variables and task functions of a strategy. Every process registers the same, so messages name them by number.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "weft/parameter_server/partition.hpp"

namespace weft::detail::ps {

class WorkerLink;

/// From the bytes of the arguments to those of the result.
using TaskFunction = std::function<std::string(WorkerLink&, std::string)>;

struct Registry {
  std::vector<std::shared_ptr<const Partition>> variables;
  std::vector<std::shared_ptr<const TaskFunction>> tasks;
  std::string description;  ///< Of their types, for processes to compare.

  int number_of(const std::shared_ptr<const Partition>& handle) const {
    return position(variables, handle, "these variables were");
  }
  int number_of(const std::shared_ptr<const TaskFunction>& handle) const {
    return position(tasks, handle, "this task was");
  }

 private:
  template <class Handle>
  static int position(const std::vector<Handle>& all, const Handle& handle, const char* subject) {
    const auto found = std::find(all.begin(), all.end(), handle);
    if (found == all.end()) fail(subject, " not made by this strategy");
    return static_cast<int>(found - all.begin());
  }
};

}  // namespace weft::detail::ps
