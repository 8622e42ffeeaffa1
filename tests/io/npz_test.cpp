// .npz files as NumPy writes them, and with each kind of damage.
#include <gmock/gmock.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <weft/npz.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"

namespace npz_test {

using namespace weft;
using test::expect_error;
using test::fixture;
using testing::ElementsAre;

struct Saved {
  Tensor<float, 2, 3> matrix;
  std::map<std::string, Array<int>> nested{{"cube", {}}};
  Array<float> empty;
  double scalar = 0;
};

TEST(Npz, LoadsWhatNumPyWrites) {
  for (const std::string name : {"plain", "compressed", "streamed", "zip64"}) {
    SCOPED_TRACE(name);
    const auto saved = io::load_npz<Saved>(fixture(name + ".npz"));
    for (int i = 0; i < 6; ++i) EXPECT_EQ(saved.matrix.data()[i], i + 1);
    const Array<int>& cube = saved.nested.at("cube");
    ASSERT_EQ(to_string(cube.shape()), "[2, 3, 4]");
    for (int i = 0; i < 24; ++i) EXPECT_EQ(cube.data()[i], i - 12);
    EXPECT_EQ(to_string(saved.empty.shape()), "[0, 3]");
    EXPECT_EQ(saved.scalar, 2.5);

    const io::Npz file(fixture(name + ".npz"));
    EXPECT_THAT(file.names(), ElementsAre("empty", "matrix", "nested.cube", "scalar"));
    EXPECT_EQ(file.type("nested.cube"), "I16");
    EXPECT_EQ(file.read<int>("nested.cube", 23, 1).item(), 11);
  }
  EXPECT_THAT(io::Npz(fixture("nothing.npz")).names(), testing::IsEmpty());
}

TEST(Npz, ReadsTheRestBesideEntriesThatNoArrayHolds) {
  const io::Npz file(fixture("mixed.npz"));
  const Array<std::uint8_t> long_run = file.read<std::uint8_t>("arr_0");
  ASSERT_EQ(long_run.size(), 200'000);
  EXPECT_EQ(long_run.data()[199'999], 7);
  for (const char* name : {"objects", "records", "words"})
    expect_error([&] { file.read<int>(name); }, {"mixed.npz", name, "a type that Weft does not read"});
  expect_error([&] { file.shape("seven"); }, {"'seven' has more than 6 axes"});
  expect_error([&] { file.type("notes.txt"); }, {"'notes.txt' is not a .npy file"});
}

TEST(Npz, SaysWhatAnotherFileIs) {
  expect_error([] { io::Npz(fixture("mask.npy")).names(); }, {"mask.npy", "it is a .npy file, not a .npz", "load_npy"});
  expect_error([] { io::Npz(fixture("nested.configuration")).names(); }, {"not a zip archive"});
  expect_error([] { io::load_npy<Array<int>>(fixture("plain.npz")); }, {"it is a .npz file", "<weft/npz.hpp>"});
}

/// A fixture whose first member is matrix.npy, to be damaged.
class DamagedNpz : public testing::Test {
 protected:
  // Offsets in a header of the central directory.
  static constexpr std::size_t flags = 8, method = 10, crc = 16, packed_size = 20, size = 24;

  void start_from(const std::string& name) { bytes_ = test::read_file(fixture(name)); }

  void add_to_field(std::size_t field, std::int32_t change) {
    char* const at = &bytes_[bytes_.find("PK\1\2") + field];
    std::int32_t number = 0;
    std::memcpy(&number, at, sizeof number);
    number += change;
    std::memcpy(at, &number, sizeof number);
  }

  io::Npz open() const { return io::Npz(test::write_file(scratch_.path / "damaged.npz", bytes_)); }

  void expect_refusal(std::string_view cause) const {
    Saved saved;
    expect_error([&] { open().load(saved); }, {"damaged.npz", cause});
    EXPECT_EQ(saved.scalar, 0);
    EXPECT_EQ(saved.matrix(0, 0), 0);
  }

  test::Scratch scratch_;
  std::string bytes_;
};

TEST_F(DamagedNpz, FailsItsChecksumOnlyWhereItIsRead) {
  start_from("plain.npz");
  bytes_[bytes_.find("\x93NUMPY") + 130] ^= 1;
  expect_refusal("'matrix.npy' fails its checksum");
  EXPECT_EQ(open().read<double>("scalar").item(), 2.5);
  start_from("compressed.npz");
  add_to_field(crc, 1);
  expect_refusal("'matrix.npy' fails its checksum");
}

TEST_F(DamagedNpz, IsRefusedWithTheCause) {
  const auto refused = [&](const char* name, std::size_t field, int change, std::string_view cause) {
    start_from(name);
    add_to_field(field, change);
    expect_refusal(cause);
  };
  refused("plain.npz", flags, 1, "is encrypted");
  refused("plain.npz", method, 12, "compression method 12");
  refused("plain.npz", size, 1, "declares 153 bytes");
  refused("compressed.npz", size, 1 << 30, "in the file cannot give");
  refused("compressed.npz", size, 4, "takes 24 bytes, but it has 28");
  refused("compressed.npz", packed_size, -8, "cut short");
  refused("compressed.npz", packed_size, 40, "overlaps another entry");
  refused("compressed.npz", packed_size, 1 << 30, "directory is damaged");

  start_from("plain.npz");
  --bytes_[bytes_.find("PK\5\6") + 10];  // The number of members.
  expect_refusal("directory is damaged");
  bytes_.resize(bytes_.size() / 2);
  expect_refusal("cut short");
}

}  // namespace npz_test
