// How a profile or a debugging check sees each launch of the plans that run.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <utility>

#include "weft/core/function_ref.hpp"
#include "weft/plan/site.hpp"
#include "weft/runtime/buffer.hpp"

namespace weft::detail {

/// A launch that is over.
struct Finished {
  const PlanView& plan;
  const Site& site;
  void* const* addresses;  ///< Of its slots,
  const Memory& memory;    ///< which are in this memory.
  std::chrono::duration<double> time;
};

/// While there is one, every back end of the process waits for each launch, and reports it on the thread that made it.
class Watcher {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Watcher() = default;
  virtual void note(const Finished& finished) = 0;
  /// Follows the last launch of a plan.
  virtual void note_end() {}

  static bool is_watching() { return watching.load(std::memory_order_relaxed); }

  /// Shared, because another thread's plan may outlast the watch.
  static std::shared_ptr<Watcher> current() {
    if (!is_watching()) return nullptr;
    const std::scoped_lock lock(mutex);
    return installed;
  }

  static void watch(std::shared_ptr<Watcher> watcher, FunctionRef<void()> work) {
    if (watching.exchange(true)) fail("only one profile or check_nans can run at a time");
    const struct Leave {
      ~Leave() {
        install(nullptr);
        watching = false;
      }
    } leave;
    install(std::move(watcher));
    work();
  }

 private:
  static void install(std::shared_ptr<Watcher> watcher) {
    const std::scoped_lock lock(mutex);
    installed = std::move(watcher);
  }

  static inline std::atomic<bool> watching = false;
  static inline std::mutex mutex;
  static inline std::shared_ptr<Watcher> installed;
};

}  // namespace weft::detail
