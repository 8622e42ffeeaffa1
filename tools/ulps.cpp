// Measures the largest error of each math function, in units in the last place. See docs/accuracy.md.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/accuracy.hpp"

namespace {

using namespace test::accuracy;

constexpr const char* usage =
    "usage: ./dev ulps [--exhaustive] [FUNCTION ...]\n"
    "Measures the functions named, or all, on 2^24 floats and 2^21 doubles. --exhaustive takes every float.\n";

/// Prints three cells of a row, and says whether the stated bound holds.
template <class T>
bool report(const Function<T>& function, std::uint64_t count) {
  const auto [error, at] = std::ranges::max(at_edges(function), sweep(function, count), {}, &Worst<T>::ulps);
  constexpr int digits = std::numeric_limits<T>::max_digits10;
  std::printf(" %.2f | %g | %.*g", error, function.bound(), digits, at.x);
  if (function.name == "pow") std::printf(", %.*g", digits, at.y);
  std::printf(" |");
  return error <= function.bound();
}

}  // namespace

int main(int argc, char** argv) {
  const auto floats = functions<float>();
  const auto doubles = functions<double>();
  std::uint64_t float_count = 1 << 24;
  std::vector<std::size_t> chosen;
  for (const std::string_view argument : std::vector(argv + 1, argv + argc)) {
    const auto named = std::ranges::find(floats, argument, &Function<float>::name);
    if (named != floats.end()) {
      chosen.push_back(named - floats.begin());
    } else if (argument == "--exhaustive") {
      float_count = std::uint64_t{1} << 32;
    } else if (argument == "--help" || argument == "-h") {
      std::fputs(usage, stdout);
      return 0;
    } else {
      std::string names;
      for (const auto& function : floats) (names += ' ') += function.name;
      std::fprintf(stderr, "weft: there is no function or option '%s'. The functions are:%s\n%s",
                   std::string(argument).c_str(), names.c_str(), usage);
      return 2;
    }
  }

  std::string broken;
  std::puts("| Function | float | Bound | At | double | Bound | At |\n|---|---|---|---|---|---|---|");
  for (std::size_t i = 0; i < floats.size(); ++i) {
    if (!chosen.empty() && std::ranges::count(chosen, i) == 0) continue;
    const std::string name(floats[i].name);
    std::printf("| `%s` |", name.c_str());
    if (!report(floats[i], float_count)) broken += " " + name + "<float>";
    if (!report(doubles[i], 1 << 21)) broken += " " + name + "<double>";
    std::puts("");
    std::fflush(stdout);
  }
  if (!broken.empty()) std::fprintf(stderr, "weft: these exceed their stated bounds:%s\n", broken.c_str());
  return broken.empty() ? 0 : 1;
}
