// `profile` and `check_nans`, alone and on replicas.
#include <gtest/gtest.h>

#include <cstdint>
#include <sstream>
#include <weft/debug.hpp>

#include "support/backend.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace debug_test {

using namespace weft;
using namespace test;

using Square = Tensor<float, 4, 4>;

constexpr auto root_product = compile<test::Backend>([](const Square& x) { return matmul(x, sqrt(x)); });
constexpr auto total_root = compile([](const Square& x) { return all_reduce<Sum>(eval(sqrt(x))); });

Square negative_at(Index position) {
  return tabulate<float, 4, 4>([&](Index i) { return i == position ? -1 : 4; });
}

TEST(Profiles, CountEachKernelsLaunchesArithmeticAndBytes) {
  const Square x = place(negative_at(-1));
  const Profile found = profile([&] {
    for (int i = 0; i < 3; ++i) expect_flat(fetch(root_product(x)), [](Index) { return 32; });
  });
  ASSERT_EQ(found.kernels.size(), 2U);
  EXPECT_GE(found.kernels[0].seconds, found.kernels[1].seconds);
  for (const KernelProfile& kernel : found.kernels) {
    const bool product = kernel.description == "product [1, 4, 4]: matmul(depth 4)";
    EXPECT_EQ(kernel.launches, 3);
    EXPECT_GT(kernel.seconds, 0);
    EXPECT_EQ(kernel.operations, product ? 3 * 128 : 3 * 16);
    EXPECT_EQ(kernel.bytes, product ? 3 * 192 : 3 * 128);
  }
  std::ostringstream table;
  table << found;
  EXPECT_NE(table.str().find("map over 16: sqrt\n"), std::string::npos) << table.str();
}

template <class Function>
double bytes_of(const Function& function, const auto&... arguments) {
  double bytes = 0;
  for (const KernelProfile& kernel : profile([&] { function(arguments...); }).kernels) bytes += kernel.bytes;
  return bytes;
}

TEST(Profiles, CountOnlyThePartOfAnOperandThatIsRead) {
  using Table = Tensor<float, 64, 4>;
  using Row = Tensor<std::int32_t, 1>;
  const Table table = place(Table{});
  constexpr auto one_row = compile<test::Backend>([](const Table& x, const Row& row) { return take(x, row); });
  // The index is read and copied by its check, and read again.
  EXPECT_EQ(bytes_of(one_row, table, place(Row{})), 3 * 4 + (4 + 4) * 4);

  constexpr auto overlapping_columns =
      compile<test::Backend>([](const Table& x) { return slice<1, 0, 2>(x) + slice<1, 1, 3>(x); });
  EXPECT_EQ(bytes_of(overlapping_columns, table), (64 * 3 + 64 * 2) * 4);

  constexpr auto corners =
      compile<test::Backend>([](const Table& x) { return matmul(slice<0, 0, 4>(x), transpose(slice<0, 60, 64>(x))); });
  EXPECT_EQ(bytes_of(corners, table), (16 + 16 + 16) * 4);
}

TEST(Profiles, FollowTheFirstReplicaThroughItsCollectives) {
  Strategy<test::Backend, test::Transport> strategy(2);
  const auto x = strategy.distribute_values([](int /*rank*/) { return negative_at(-1); });
  const auto step = [&] { expect_flat(fetch(*strategy.run(total_root, x)), [](Index) { return 4; }); };
  for (int round = 0; round < 3; ++round) {
    step();
    const Profile found = profile(step);
    ASSERT_EQ(found.kernels.size(), 2U);
    for (const KernelProfile& kernel : found.kernels) EXPECT_EQ(kernel.launches, 1) << kernel.description;
  }
}

TEST(NanCheck, NamesTheFirstKernelToWriteOne) {
  const Square good = place(negative_at(-1));
  const Square bad = place(negative_at(6));
  check_nans([&] { root_product(good); });
  expect_error([&] { check_nans([&] { root_product(bad); }); }, {"launch 0", "element 6", "map over 16: sqrt"});
  expect_flat(fetch(root_product(bad)), [](Index i) { return i % 4 == 2 ? not_a_number : i / 4 == 1 ? 22 : 32; });
}

TEST(NanCheck, StopsEveryReplicaWhenOneFindsIt) {
  Strategy<test::Backend, test::Transport> strategy(2);
  const auto x = strategy.distribute_values([](int rank) { return negative_at(rank == 1 ? 9 : -1); });
  expect_error([&] { check_nans([&] { strategy.run(total_root, x); }); }, {"element 9", "sqrt"});
}

TEST(NanCheck, RefusesToRunInsideAProfile) {
  expect_error([] { static_cast<void>(profile([] { check_nans([] {}); })); }, {"only one"});
}

}  // namespace debug_test
