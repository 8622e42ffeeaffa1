// The threads that run the maps of a pipeline, which all its shards in one process share.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "weft/runtime/fork.hpp"
#include "weft/runtime/thread.hpp"

namespace weft::detail {

class Workers {
 public:
  explicit Workers(int threads) : Workers() {  // Once that has returned, a failure here runs the destructor.
    for (; started_ < threads; ++started_)
      threads_.emplace_back().start([](void* self) { static_cast<Workers*>(self)->serve(); }, this);
  }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  /// Waits for the jobs in progress, and starts no other.
  ~Workers() {
    if (is_inherited()) {  // The threads are not here to be woken or joined, so this forgets them.
      std::construct_at(&changed_);
      return;
    }
    std::unique_lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    changed_.notify_all();
    for (int i = 0; i < started_; ++i) threads_[i].join();
  }

  bool is_inherited() const { return process_.is_inherited(); }

  /// `job` must not throw.
  void submit(std::function<void()> job) {
    std::unique_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    lock.unlock();
    changed_.notify_one();
  }

 private:
  Workers() = default;

  void serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
      if (stopping_) return;
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
  }

  ProcessMark process_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  bool stopping_ = false;
  std::deque<Thread> threads_;
  int started_ = 0;
};

/// Workers that live only as long as some pass uses them.
class SharedWorkers {
 public:
  explicit SharedWorkers(int count) : threads(count) {}

  std::shared_ptr<Workers> acquire() {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Workers> workers = current_.lock();
    if (!workers || workers->is_inherited()) current_ = workers = std::make_shared<Workers>(threads);
    return workers;
  }

  const int threads;

 private:
  std::mutex mutex_;
  std::weak_ptr<Workers> current_;
};

}  // namespace weft::detail
