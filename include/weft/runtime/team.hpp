// Long-lived threads that run one job together, without allocating: the replicas of a strategy, or a kernel's pool.
#pragma once

#include <atomic>
#include <memory>

#include "weft/core/fixed_array.hpp"
#include "weft/core/function_ref.hpp"
#include "weft/runtime/event_count.hpp"
#include "weft/runtime/fork.hpp"
#include "weft/runtime/thread.hpp"

namespace weft::detail {

class Team {
 public:
  using Job = FunctionRef<void(int member)>;

  /// Member 0 is the thread that calls `try_run`, so a team of the machine's size needs no more threads than it has
  /// cores.
  [[gnu::noinline]] explicit Team(int size)
      : size_(size), spreads_(size <= available_cores()), event_(size), workers_(size - 1) {
    start();
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  [[gnu::noinline]] ~Team() {
    if (process_.is_inherited()) forget_threads();
    stop();
  }

  int size() const { return size_; }

  /// Calls `job`, which must not throw, once for each member. Returns false, having done nothing, if the team is busy.
  [[nodiscard, gnu::noinline]] bool try_run(Job job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (process_.is_inherited()) restart();
    working_.store(size_ - 1, std::memory_order_relaxed);
    publish(&job);
    job(0);
    event_.wait_until([this] { return working_ == 0; });
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct Worker {
    Team* team = nullptr;
    int member = 0;
    Thread thread;
  };

  [[gnu::noinline]] void start() {
    try {
      for (; started_ < size_ - 1; ++started_) {
        Worker& worker = workers_[started_];
        worker.team = this;
        worker.member = started_ + 1;
        worker.thread.start(serve, &worker);
      }
    } catch (...) {
      stop();
      throw;
    }
  }

  /// After `fork`, the threads can be neither joined nor woken, so their state is replaced without being destroyed.
  void forget_threads() {
    started_ = 0;
    std::construct_at(&event_, size_);
    round_ = 0;
  }

  [[gnu::cold]] void restart() {
    forget_threads();
    start();
    process_ = {};
  }

  void publish(const Job* job) {
    job_ = job;
    if (spreads_) callers_core_ = current_core();
    ++round_;
    event_.notify_all();
  }

  static void serve(void* argument) {
    const Worker& worker = *static_cast<const Worker*>(argument);
    worker.team->run_jobs(worker.member);
  }

  void run_jobs(int member) {
    for (unsigned served = 0;; ++served) {
      event_.wait_until([&] { return round_ != served; });
      if (job_ == nullptr) return;
      // Linux tends to wake a thread on its waker's core, and may leave the two there for many jobs.
      leave_core(callers_core_);
      (*job_)(member);
      if (--working_ == 0) event_.notify_all();
    }
  }

  [[gnu::noinline]] void stop() {
    publish(nullptr);
    for (int i = 0; i < started_; ++i) workers_[i].thread.join();
  }

  int size_;
  bool spreads_;
  int callers_core_ = -1;
  const Job* job_ = nullptr;
  std::atomic<unsigned> round_ = 0;
  std::atomic<int> working_ = 0;
  std::atomic<bool> busy_ = false;
  ProcessMark process_;
  EventCount event_;
  FixedArray<Worker> workers_;
  int started_ = 0;
};

}  // namespace weft::detail
