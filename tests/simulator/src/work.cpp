// The scheduler of device work.
#include "work.hpp"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "arena.hpp"
#include "machine.hpp"

namespace weft::simulator::detail {
namespace {

struct Pending {
  std::map<std::uint64_t, std::shared_ptr<Work>> work;
  std::uint64_t submitted = 0;
};

void retire(Work& work) {
  work.done = true;
  work.run = nullptr;
  work.after.clear();
  global<Pending>().work.erase(std::uint64_t{work.serial});
}

bool try_to_run(Work& work) {
  if (machine().faults.contains(work.device)) return true;
  expose_memory(work.device, work.crosses_devices);
  const bool finished = work.run();
  check_accesses();
  return finished;
}

bool all_done(const Frontier& goals) { return std::ranges::all_of(goals, &Work::done); }

struct Edges {
  int unfinished = 0;
  std::vector<Work*> followers;
};

std::unordered_map<Work*, Edges> needed_for(const Frontier& goals) {
  std::unordered_map<Work*, Edges> needed;
  std::vector<Work*> unvisited;
  const auto include = [&](Work* work) {
    if (!work->done && needed.try_emplace(work).second) unvisited.push_back(work);
  };
  for (const auto& goal : goals) include(goal.get());
  while (!unvisited.empty()) {
    Work* const work = unvisited.back();
    unvisited.pop_back();
    for (const auto& earlier : work->after) {
      if (earlier->done) continue;
      include(earlier.get());
      needed[earlier.get()].followers.push_back(work);
      ++needed[work].unfinished;
    }
  }
  return needed;
}

// The newest ready work goes first. So work that lacks a dependency runs before what it should have waited for, and the
// test sees the mistake.
bool run_what_is_ready(const Frontier& goals) {
  auto needed = needed_for(goals);
  std::priority_queue<std::pair<std::uint64_t, Work*>> ready;
  for (const auto& [work, edges] : needed) {
    if (edges.unfinished == 0) ready.emplace(work->serial, work);
  }
  bool progress = false;
  while (!ready.empty()) {
    Work* const work = ready.top().second;
    ready.pop();
    if (!try_to_run(*work)) continue;
    progress = true;
    for (Work* follower : needed[work].followers) {
      if (--needed[follower].unfinished == 0) ready.emplace(follower->serial, follower);
    }
    retire(*work);
  }
  if (progress) machine().changed.notify_all();
  return progress;
}

template <class Predicate>
Frontier pending_where(Predicate wanted) {
  Frontier found;
  for (const auto& [serial, work] : global<Pending>().work) {
    if (wanted(*work)) found.push_back(work);
  }
  return found;
}

}  // namespace

void merge(Frontier& frontier, const Frontier& more) {
  std::erase_if(frontier, std::mem_fn(&Work::done));
  for (const auto& work : more) {
    if (!work->done && std::ranges::find(frontier, work) == frontier.end()) frontier.push_back(work);
  }
}

void submit(const std::shared_ptr<Work>& work) {
  work->serial = ++global<Pending>().submitted;
  global<Pending>().work[work->serial] = work;
  machine().changed.notify_all();
}

Frontier pending_work() {
  return pending_where([](const Work&) { return true; });
}

Frontier pending_work(int device) {
  return pending_where([&](const Work& work) { return work.device == device; });
}

void drop_pending_work() {
  for (const auto& work : pending_work()) retire(*work);
}

bool advance(const Frontier& goals) {
  // Peers need not be waiting themselves for their side of a collective to start.
  for (bool progress = true; progress && !all_done(goals);) {
    progress = run_what_is_ready(goals) || run_what_is_ready(pending_where(std::mem_fn(&Work::unblocks_peers)));
  }
  hide_memory();
  return all_done(goals);
}

void start_collectives() { advance(pending_where(std::mem_fn(&Work::unblocks_peers))); }

// By value, because other threads may change the stream while this one waits.
void synchronize(Frontier goals) {  // NOLINT(performance-unnecessary-value-param)
  ++machine().counters.host_synchronizations;
  while (!advance(goals)) wait_for_change("a collective that a peer has not joined");
}

void query(const Frontier& goals) {
  ++machine().counters.queries;
  bool fresh = false;
  for (const auto& work : goals) fresh |= !work->done && !std::exchange(work->polled, true);
  if (fresh) decline(cudaErrorNotReady);
  if (advance(goals)) return;
  let_others_run();
  decline(cudaErrorNotReady);
}

}  // namespace weft::simulator::detail
