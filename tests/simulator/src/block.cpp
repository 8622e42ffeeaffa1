// Runs a block's threads one at a time. A thread runs until it waits, and a warp until it reaches a barrier, so each
// gets as far ahead of the others as the kernel lets it. A thread that never waits hands its fiber on to the next.
#include "block.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <stdexcept>
#include <string_view>

#include "fiber.hpp"

namespace weft::simulator::detail {
namespace {

constexpr unsigned lanes = warpSize;

struct Thread {
  uint3 index{};
  unsigned number = 0;
  Fiber* fiber = nullptr;  ///< Null before the thread starts and after it exits.
  SourceLine barrier{};    ///< Has a file while the thread waits at a barrier.
  WarpOp op = WarpOp::sync;
  unsigned mask = 0;
  unsigned source = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

struct Block {
  const std::function<void()>* body = nullptr;
  std::vector<Thread> threads;
  std::array<unsigned, 32> waiting_lanes{};
  std::vector<Thread*> ready;  ///< The last runs next.
  Thread* current = nullptr;
  std::size_t exited = 0;
  std::string problem;
  std::deque<Fiber> fibers;
  std::vector<Fiber*> idle_fibers;

  template <class... Parts>
  void complain(const Parts&... parts) {
    if (problem.empty()) problem = text(parts...);
  }

  Thread& take_next() {
    current = ready.back();
    ready.pop_back();
    position.thread = current->index;
    return *current;
  }
};

Block& block() { return global<Block>(); }

void serve_threads() {
  for (Block& self = block();;) {
    self.current->fiber = Fiber::running();
    (*self.body)();
    self.current->fiber = nullptr;
    ++self.exited;
    if (!self.ready.empty() && self.ready.back()->fiber == nullptr) {
      self.take_next();
    } else {
      self.idle_fibers.push_back(Fiber::running());
      Fiber::suspend();
    }
  }
}

void run_ready_threads(Block& self) {
  while (!self.ready.empty()) {
    Fiber* fiber = self.take_next().fiber;
    if (fiber == nullptr) {
      if (self.idle_fibers.empty()) self.idle_fibers.push_back(&self.fibers.emplace_back(serve_threads));
      fiber = self.idle_fibers.back();
      self.idle_fibers.pop_back();
    }
    fiber->resume();
  }
}

/// Makes ready every thread that has not exited.
void release_all(Block& self) {
  self.waiting_lanes = {};
  for_each_shuffled((self.threads.size() + lanes - 1) / lanes, [&](std::uint64_t warp) {
    for_each_shuffled(std::min<std::uint64_t>(lanes, self.threads.size() - (warp * lanes)), [&](std::uint64_t lane) {
      Thread& thread = self.threads[(warp * lanes) + lane];
      thread.barrier = {};
      if (self.exited == 0 || thread.fiber != nullptr) self.ready.push_back(&thread);
    });
  });
}

/// When no thread can run, all must be at one barrier.
void check_stall(Block& self) {
  for (const Thread& thread : self.threads) {
    if (thread.fiber == nullptr || thread.barrier.file != nullptr) continue;
    self.complain("thread ", thread.number, " waits in a shuffle or __syncwarp for absent lanes 0x", std::hex,
                  thread.mask & ~self.waiting_lanes[thread.number / lanes]);
    return;
  }
  const SourceLine first = std::ranges::find_if(self.threads, &Thread::fiber)->barrier;
  for (const Thread& thread : self.threads) {
    const auto [file, line] = thread.barrier;
    if (line == first.line && (file == first.file || std::string_view(file) == first.file)) continue;
    self.complain("barrier divergence: thread ", thread.number, file == nullptr ? " exited" : " is at another barrier",
                  " while others wait at ", first.file, ":", first.line);
    return;
  }
}

unsigned source_lane(WarpOp op, unsigned lane, unsigned operand, unsigned width) {
  const unsigned first = lane & ~(width - 1);
  if (op == WarpOp::sync) return lane;
  if (op == WarpOp::index) return first + (operand % width);
  const unsigned wanted = op == WarpOp::down ? lane + (operand % lanes) : lane ^ (operand % lanes);
  return wanted < first + width ? wanted : lane;
}

void complete_exchange(Block& self, const Thread& last) {
  Thread* const warp = &self.threads[last.number - (last.number % lanes)];
  self.waiting_lanes[last.number / lanes] &= ~last.mask;
  for_each_shuffled(lanes, [&](std::uint64_t lane) {
    if ((last.mask >> lane & 1) == 0) return;
    Thread& thread = warp[lane];
    if (thread.mask != last.mask || thread.op != last.op) {
      self.complain("threads ", thread.number, " and ", last.number, " meet with different masks or warp operations");
    } else if ((last.mask >> thread.source & 1) == 0) {
      self.complain("thread ", thread.number, " shuffles from lane ", thread.source, ", which is not in its mask");
    } else {
      thread.received = warp[thread.source].sent;
    }
    self.ready.push_back(&thread);
  });
}

Thread& running_thread() {
  if (Fiber::running() == nullptr) throw std::logic_error("simulator: host code called a device function");
  return *block().current;
}

}  // namespace

void block_barrier(SourceLine where) {
  running_thread().barrier = where;
  Fiber::suspend();
}

std::uint64_t warp_exchange(WarpOp op, unsigned mask, std::uint64_t bits, unsigned operand, int width) {
  Block& self = block();
  Thread& thread = running_thread();
  const unsigned lane = thread.number % lanes;
  if ((mask >> lane & 1) == 0 || width > warpSize || !std::has_single_bit(static_cast<unsigned>(width)) || width < 0) {
    self.complain("thread ", thread.number, " is not in its own mask, or the width ", width, " does not divide 32");
    return bits;
  }
  thread.op = op;
  thread.mask = mask;
  thread.source = source_lane(op, lane, operand, static_cast<unsigned>(width));
  thread.sent = thread.received = bits;
  const unsigned waiting = self.waiting_lanes[thread.number / lanes] |= 1U << lane;
  if ((waiting & mask) == mask) complete_exchange(self, thread);
  Fiber::suspend();
  return thread.received;
}

void require_block_size(unsigned threads) {
  if (block().threads.size() != threads) block().complain("cub::BlockReduce expects ", threads, " threads");
}

std::string run_block(const std::function<void()>& thread) {
  Block& self = block();
  self.body = &thread;
  self.exited = 0;
  self.threads.clear();
  const auto [width, height, depth] = position.block_size;
  for (unsigned number = 0; number < width * height * depth; ++number) {
    self.threads.push_back({.index = unflatten(number, position.block_size), .number = number});
  }
  // A block that broke a rule still runs to its end, which frees its fibers.
  while (true) {
    release_all(self);
    run_ready_threads(self);
    if (self.exited == self.threads.size()) return std::exchange(self.problem, {});
    check_stall(self);
  }
}

}  // namespace weft::simulator::detail
