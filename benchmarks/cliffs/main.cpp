// Times each series on one core, and marks the cases that cost several times as much as is usual there.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <regex>
#include <stdexcept>
#include <string>
#include <vector>

#include "../../examples/support/run_main.hpp"
#include "../serve.hpp"
#include "sweep.hpp"

namespace {

constexpr int rounds = 15;
constexpr double several = 4;
/// Moving a byte takes about as long as so many multiplications, so a case is not marked for being bound by memory.
constexpr double byte_cost = 2;

struct Measured {
  std::string name;
  double seconds = 0;
  double pace = 0;       ///< Seconds for each unit of work.
  double workspace = 0;  ///< Over the bytes of the operands and results.
};

/// The cases take turns, and each keeps its best time, so that a slow spell of the machine marks none of them.
std::vector<Measured> measure(const bench::Series& series) {
  std::vector<bench::Case> cases(series.cases.size());
  std::ranges::transform(series.cases, cases.begin(), [](auto prepare) { return prepare(); });
  std::vector<Measured> all(cases.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const bench::Case& own = cases[i];
      std::int64_t calls = 1;
      double seconds = 0;
      while ((seconds = bench::seconds_of(own.trial, calls)) < 0.003) calls *= 2;
      seconds /= static_cast<double>(calls);
      if (round > 0 && seconds >= all[i].seconds) continue;
      all[i] = {own.name, seconds, seconds / (own.multiplications + byte_cost * own.bytes),
                static_cast<double>(own.trial.workspace_bytes) / own.bytes};
    }
  }
  return all;
}

double median(std::vector<Measured> all, double Measured::* member) {
  std::ranges::sort(all, {}, member);
  return all[(all.size() - 1) / 2].*member;
}

/// Returns the number of cliffs.
int sweep(const bench::Series& series) {
  const std::vector<Measured> all = measure(series);
  const double usual_pace = median(all, &Measured::pace);
  const double usual_workspace = std::max(median(all, &Measured::workspace), 1.0);
  std::printf("%-80s%12s%8s%11s\n", series.name.c_str(), "us", "cost", "workspace");
  int cliffs = 0;
  for (const Measured& own : all) {
    const bool is_cliff = own.pace > several * usual_pace || own.workspace > several * usual_workspace;
    std::printf("  %-78s%12.1f%8.2f%11.2f%s\n", own.name.c_str(), own.seconds * 1e6, own.pace / usual_pace,
                own.workspace, is_cliff ? "  cliff" : "");
    cliffs += is_cliff ? 1 : 0;
  }
  std::fflush(stdout);
  return cliffs;
}

}  // namespace

int main(int argc, char** argv) {
  return support::run_main([&] {
    if (argc > 2)
      throw std::invalid_argument("weft: the sweep takes at most one argument, a pattern for the names of its series.");
    setenv("WEFT_THREADS", "1", /*replace=*/1);
    const std::regex pattern(argc > 1 ? argv[1] : ".");
    std::size_t cases = 0;
    int cliffs = 0;
    for (const bench::Series& series : bench::all_series()) {
      if (!std::regex_search(series.name, pattern)) continue;
      cliffs += sweep(series);
      cases += series.cases.size();
    }
    if (cases == 0) throw std::invalid_argument("weft: the pattern matches no series.");
    std::printf("cases=%zu cliffs=%d\n", cases, cliffs);
  });
}
