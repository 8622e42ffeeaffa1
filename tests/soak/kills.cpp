// Kills a child at random moments while it saves checkpoints, on one to four replicas that each write a shard.
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <random>
#include <set>
#include <string>
#include <weft/train/checkpoints.hpp>

#include "checkpoint/as_process.hpp"
#include "io/scratch.hpp"

namespace {

using namespace weft;
using train::entry;
using Leaf = Tensor<std::int32_t, 20'000>;

constexpr int members = 4;
constexpr int keep = 2;

/// Saves are numbered, and each step is saved twice, so that half of them replace a checkpoint.
int step_of(int save) { return save / 2; }

Leaf leaf_of(int save, int member) {
  Leaf leaf;
  std::fill_n(leaf.data(), Leaf::size(), save * (members + 1) + member);
  return leaf;
}

/// What a child writes to its pipe: that a background save has returned, or that a save is known to be on the disk.
struct Event {
  int save;
  enum Kind : int { started, durable } kind;
};

/// In the last, each replica acts as a process: it has a background thread of its own, and the first commits.
enum class Saves { blocking, background, background_in_each };

/// One replica's row of the leaf that an ensemble would be saved as.
struct Member {
  Leaf leaf;
  int rank;

  void for_each_portion(detail::PortionVisitor visit) const {
    const detail::Portion row{{2, {members, Leaf::size()}}, {2, {rank, 0}}, {2, {1, Leaf::size()}}};
    visit(detail::portion_ref("", DType::i32, row, detail::Internals::buffer(leaf), rank, true));
  }
};

[[noreturn]] void save_for_ever(const std::filesystem::path& folder, Saves saves, int replicas, int first,
                                int pipe) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const auto save_as = [&](auto& process, const auto& parts_of) {
    const train::Checkpoints checkpoints(folder, {.keep = keep});
    const auto report = [&](const Event& event) {
      if (process.first_rank() == 0 && write(pipe, &event, sizeof event) != sizeof event) _exit(1);
    };
    for (int save = first;; ++save) {
      const auto parts = parts_of(save);
      Leaf whole = leaf_of(save, members);
      if (saves == Saves::blocking) {
        checkpoints.save(process, step_of(save), entry("parts", parts), entry("whole", whole));
      } else {
        checkpoints.save_in_background(process, step_of(save), entry("parts", parts), entry("whole", whole));
        report({save, Event::started});
        std::fill_n(whole.data(), Leaf::size(), -1);  // As the next step would.
        checkpoints.wait(process);
      }
      report({save, Event::durable});
    }
  };
  Strategy<Cpu, Threads> strategy(saves == Saves::background_in_each ? members : replicas);
  if (saves == Saves::background_in_each) {
    strategy.run([&] {
      test::AsProcess process;
      save_as(process, [&](int save) { return Member{leaf_of(save, process.first_rank()), process.first_rank()}; });
    });
  } else {
    save_as(strategy, [&](int save) {
      return make_ensemble<members>(strategy, members, [&](int member) { return leaf_of(save, member); });
    });
  }
  _exit(1);
}

/// The number of the save that a checkpoint holds, all of which must come from that one.
int verified_save(const train::Checkpoints& checkpoints, std::int64_t step) {
  auto parts = make_ensemble<members>(members, [](int /*member*/) { return Leaf{}; });
  Leaf whole;
  checkpoints.restore_step(step, entry("parts", parts), entry("whole", whole));
  const int save = whole(0) / (members + 1);
  EXPECT_EQ(step_of(save), step);
  for (int member = 0; member <= members; ++member) {
    const Leaf found = member < members ? parts.member(member) : whole;
    EXPECT_EQ(std::count(found.data(), found.data() + Leaf::size(), save * (members + 1) + member), Leaf::size());
  }
  return save;
}

/// It makes 200 kills. In the background, only those count that come after `save_in_background` has returned and
/// leave its partial folder, so it makes more.
void kill_saves(Saves saves) {
  const bool in_background = saves != Saves::blocking;
  const test::Scratch scratch;
  const train::Checkpoints checkpoints(scratch.path);
  std::mt19937 random(1);
  int next = 0;
  Index most_steps = 0;
  int unfinished = 0;
  int unreported = 0;
  int kills = 0;
  int counted = 0;
  for (; counted < 200 && !testing::Test::HasFailure(); ++kills) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    const int replicas = 1 + static_cast<int>(random() % members);
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) save_for_ever(scratch.path, saves, replicas, next, ends[1]);
    close(ends[1]);

    // The first child fills the folder. A later one may die in its first save, among what the last one left.
    int reported = next - 1;
    const int awaited = reported + (kills == 0 ? 2 * keep : static_cast<int>(random() % 3));
    Event last{reported, Event::durable};
    const auto hear = [&] {
      if (read(ends[0], &last, sizeof last) != sizeof last) return false;
      if (last.kind == Event::durable) reported = last.save;
      return true;
    };
    while ((reported < awaited || (in_background && last.kind != Event::started)) && hear()) continue;
    // Delays of every order of magnitude, or else nearly all kills would fall in the slowest system call.
    usleep(static_cast<useconds_t>(random() % (200U << random() % 10)));
    kill(child, SIGKILL);
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
    while (hear()) continue;
    close(ends[0]);

    const std::vector<std::int64_t> steps = checkpoints.steps();
    ASSERT_GE(std::ssize(steps), keep);
    const int newest = verified_save(checkpoints, steps.back());
    EXPECT_TRUE(newest == reported || newest == reported + 1) << newest << " is there, and " << reported << " returned";
    EXPECT_EQ(verified_save(checkpoints, steps.back() - 1), 2 * steps.back() - 1);
    const std::set<std::string> names = test::names_in(scratch.path);
    const auto leftovers = std::ranges::count_if(names, [](const auto& name) { return name.ends_with(".partial"); });
    EXPECT_LE(leftovers, 1);
    // A kill may come between a commit and the pruning, which the next whole save makes up for.
    most_steps = (reported >= next ? keep : most_steps) + 1;
    // That counts a folder which the pruning had emptied but not removed. One name is that of the lock's file.
    EXPECT_LE(std::ssize(names) - leftovers - 1, most_steps);
    unfinished += leftovers > 0 ? 1 : 0;
    unreported += newest > reported ? 1 : 0;
    counted += !in_background || (last.kind == Event::started && leftovers > 0) ? 1 : 0;
    next = newest + 1;
  }
  std::cout << next << " saves and " << kills << " kills. " << unfinished << " kills left a partial folder, and "
            << unreported << " came between a commit and its report\n";
  if (in_background) std::cout << counted << " kills came while the background thread was writing or committing\n";
  EXPECT_GT(unfinished, 0);
}

TEST(Kills, DuringBlockingSavesLoseNoCheckpoint) { kill_saves(Saves::blocking); }
TEST(Kills, DuringBackgroundSavesLoseNoCheckpoint) { kill_saves(Saves::background); }
TEST(Kills, DuringBackgroundSavesOfSeveralWritersLoseNoCheckpoint) { kill_saves(Saves::background_in_each); }

}  // namespace
