// Files of fixed-size rows, and examples made from several of them.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>
#include <weft/io.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"
#include "weft/comm/threads/transport.hpp"
#include "weft/strategy/strategy.hpp"

namespace mapped_rows_test {

using namespace weft;
using test::expect_error;
namespace fs = std::filesystem;

using Pairs = MappedRows<std::int32_t, 2>;

class Mapped : public testing::Test {
 protected:
  Mapped() { fs::create_directories(folder_); }
  ~Mapped() override { fs::remove_all(folder_); }

  fs::path write(const char* name, const std::vector<std::int32_t>& words) const {
    std::ofstream(folder_ / name, std::ios::binary)
        .write(reinterpret_cast<const char*>(words.data()), std::ssize(words) * 4);
    return folder_ / name;
  }

  fs::path folder_ = fs::path(testing::TempDir()) / ("weft-mapped-" + std::to_string(::getpid()));
};

TEST_F(Mapped, RowsAreReadOnlyViewsOfTheFile) {
  const Pairs pairs(write("pairs", {-1, 1, 2, 3, 4}), {.offset = 4});
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(pairs[1](0), 3);
  EXPECT_EQ(pairs[1].data(), pairs[0].data() + 2);
  Tensor<std::int32_t, 2> row = pairs[0];
  expect_error([&] { row(0) = 9; }, {"const memory"});
  expect_error([&] { pairs[2]; }, {"row 2 is out of range", "pairs"});
}

TEST_F(Mapped, TakesAStretchOfAFileOrAnEmptyOne) {
  const MappedRows<std::int32_t> numbers(write("numbers", {1, 2, 3, 4}), {.offset = 4, .rows = 2});
  EXPECT_EQ(numbers.size(), 2);
  EXPECT_EQ(numbers[1], 3);
  EXPECT_EQ(Pairs(write("empty", {})).size(), 0);
}

TEST_F(Mapped, ABadFileIsNamedWithTheCause) {
  const fs::path odd = write("odd.bin", {1, 2, 3});
  const auto map = [](const fs::path& path, const RowRange& range = {}) { return Pairs(path, range); };
  expect_error([&] { map(folder_ / "absent.bin"); }, {"absent.bin", "No such file"});
  expect_error([&] { map(odd); }, {"odd.bin", "truncated", "1 rows of 8 bytes and 4 more"});
  expect_error([&] { map(odd, {.rows = 2}); }, {"odd.bin", "truncated", "not 2"});
  expect_error([&] { map(odd, {.offset = 16}); }, {"odd.bin", "12 bytes end before offset 16"});
  expect_error([&] { map(odd, {.offset = 2}); }, {"odd.bin", "misaligned", "multiple of 4"});
  expect_error([&] { map(odd, {.offset = -4}); }, {"odd.bin", "negative"});
  expect_error([&] { map(folder_); }, {"weft-mapped", "not a regular file"});
  ASSERT_EQ(::mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  expect_error([&] { map(folder_ / "pipe"); }, {"pipe", "not a regular file"});
}

TEST_F(Mapped, FindsTheRowsOfANpyFile) {
  const fs::path path = test::fixture("matrix_f4.npy");
  const MappedRows<float, 3> rows(path);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0](0), 1);
  EXPECT_EQ(rows[1](2), 6);
  EXPECT_EQ((MappedRows<float, 3>(path, {.rows = 1}).size()), 1);
  EXPECT_EQ((MappedRows<float, 3>(test::fixture("empty.npy")).size()), 0);
  EXPECT_EQ(MappedRows<std::int64_t>(test::fixture("labels_i8.npy"))[2], 255);
  EXPECT_EQ(MappedRows<std::uint8_t>(test::fixture("mask.npy")).size(), 3);
  // An offset chooses other rows, or the bytes of elements that Weft has no type for.
  EXPECT_EQ(MappedRows<float>(path, {.offset = 128})[5], 6);
  EXPECT_EQ(MappedRows<float>(test::fixture("complex.npy"), {.offset = 128}).size(), 2);
}

TEST_F(Mapped, RefusesAFileThatSaysItHasOtherRows) {
  const auto refused = [](const char* name, std::string_view cause, Index offset = 0) {
    expect_error([&] { MappedRows<float, 2>(test::fixture(name), {.offset = offset}).size(); }, {name, cause});
  };
  refused("matrix_f4.npy", "holds f32[2, 3], not rows of f32[2]");
  refused("matrix_f4.npy", "within its .npy header of 128 bytes", 64);
  refused("labels_i8.npy", "holds i64[3]", 128);
  refused("scalar.npy", "holds f64[]");
  refused("matrix_fortran.npy", "Fortran order", 128);
  refused("records.npy", "its elements are records");
  refused("plain.npz", "it is a .npz file");
  refused("published.safetensors", "it is a safetensors file");
  expect_error([] { MappedRows<double, 3>(test::fixture("matrix_f8_big_v3.npy")).size(); }, {"big-endian"});
}

TEST_F(Mapped, ReachesRowsBeyondFourGibibytes) {
  const fs::path path = write("sparse", {});
  fs::resize_file(path, std::uintmax_t{5} << 30);
  std::ofstream(path, std::ios::app) << "lastrow!";
  const MappedRows<std::uint8_t, 8> rows(path);
  EXPECT_EQ(rows.size(), (Index{5} << 27) + 1);
  EXPECT_EQ(rows[rows.size() - 1](7), '!');
}

struct Example {
  Tensor<std::int32_t, 2> pair;
  std::int32_t label;
};

struct Batch {
  Tensor<std::int32_t, 2, 2> pair;
  Tensor<std::int32_t, 2> label;
  Tensor<bool, 2> valid;
};

TEST_F(Mapped, ColumnsMakeExamplesWithoutCopyingThem) {
  const Pairs pairs(write("pairs", {0, 1, 10, 11, 20, 21}));
  const auto examples = zip_columns<Example>(pairs, std::vector<std::int32_t>{7, 8, 9});
  static_assert(ConcurrentlyReadable<decltype(examples)>);
  static_assert(!ConcurrentlyReadable<Columns<Example, Pairs, std::string>>);
  const Example second = examples[1];
  EXPECT_EQ(second.pair.data(), pairs[1].data());

  Strategy<Cpu, Threads> strategy(2);
  auto batches = strategy.distribute<Batch>(examples);
  const Batch& last = batches[0][1];
  EXPECT_EQ(last.pair(0, 1), 21);
  EXPECT_EQ(last.label(0), 9);
  EXPECT_FALSE(last.valid(1));
}

TEST_F(Mapped, ColumnsOfUnequalLengthAreNamed) {
  const Pairs pairs(write("pairs.bin", {0, 1, 10, 11}));
  expect_error([&] { zip_columns<Example>(pairs, std::vector<std::int32_t>{7, 8, 9}); },
               {"pair has 2 in", "pairs.bin", "label has 3"});
}

}  // namespace mapped_rows_test
