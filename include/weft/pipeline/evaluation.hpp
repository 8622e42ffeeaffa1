// Makes the values of a stream's items, on worker threads and a little ahead, and gives them in their order.
#pragma once

#include <algorithm>
#include <deque>
#include <future>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "weft/data/source.hpp"
#include "weft/io/messages.hpp"
#include "weft/pipeline/skipped.hpp"
#include "weft/pipeline/stream.hpp"
#include "weft/pipeline/workers.hpp"

namespace weft::detail {

/// How a pipeline's items are to be evaluated.
struct EvaluationSetup {
  Namer name_of;
  std::shared_ptr<SharedWorkers> workers = nullptr;  ///< Null if the items hold no map.
  SkippedRecords skipped{0};
};

/// An `ExampleSource` that gives a gap for each bad record.
template <class T>
class Evaluator {
 public:
  Evaluator(ItemStream<T> items, EvaluationSetup how)
      : items_(std::move(items)), how_(std::move(how)), workers_(how_.workers ? how_.workers->acquire() : nullptr) {}

  std::optional<OrGap<T>> next() {
    std::optional<std::pair<Item<T>, OrGap<T>>> both = next_with_item();
    return both ? std::optional(std::move(both->second)) : std::nullopt;
  }

  /// Also the item that the value came from, whose function is spent.
  std::optional<std::pair<Item<T>, OrGap<T>>> next_with_item() {
    if (workers_ && workers_->is_inherited()) fail("a pass over a pipeline cannot go on after fork. Start another");
    const int ahead = workers_ ? std::max(4 * how_.workers->threads, 16) : 1;
    while (std::ssize(started_) < ahead && start_one()) {
    }
    if (started_.empty()) return std::nullopt;
    Started first = std::move(started_.front());
    started_.pop_front();
    OrGap<T> value = value_of(first);
    return std::pair(std::move(first.item), std::move(value));
  }

  /// Evaluates none of them.
  Index skip(Index count) {
    Index skipped = 0;
    for (; skipped < count && !started_.empty(); ++skipped) started_.pop_front();
    while (skipped < count && pull()) ++skipped;
    return skipped;
  }

 private:
  struct Started {
    Item<T> item;
    std::future<T> result = {};  ///< If the workers have taken the item's function.
  };

  std::optional<Item<T>> pull() {
    std::optional<Item<T>> item = items_ ? items_() : std::nullopt;
    if (!item) items_ = nullptr;
    return item;
  }

  bool start_one() {
    std::optional<Item<T>> item = pull();
    if (!item) return false;
    Started& started = started_.emplace_back(Started{std::move(*item)});
    if (workers_) {
      // A future keeps its function alive. Taking that out lets what it holds go as soon as it has run.
      const auto task = std::make_shared<std::packaged_task<T()>>(
          [make = std::move(started.item.make)]() mutable { return std::exchange(make, nullptr)(); });
      started.result = task->get_future();
      workers_->submit([task] { (*task)(); });
    }
    return true;
  }

  OrGap<T> value_of(Started& started) const {
    try {
      return {workers_ ? started.result.get() : started.item.make()};
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      how_.skipped.add(how_.name_of(started.item.origin), cause_of(error));
      return {};
    }
  }

  ItemStream<T> items_;
  EvaluationSetup how_;
  std::deque<Started> started_;
  std::shared_ptr<Workers> workers_;
};

}  // namespace weft::detail
