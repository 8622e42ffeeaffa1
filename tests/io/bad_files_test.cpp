// Every reader on mutants of good files, and on input at and past each of their limits.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <random>
#include <string>

#include "io/mutation.hpp"
#include "io/properties/readers.hpp"
#include "io/scratch.hpp"
#include "records/fixtures.hpp"
#include "support/process_memory.hpp"

namespace bad_files_test {

using namespace weft;
using detail::text;
namespace fs = std::filesystem;

TEST(Readers, KeepTheirPropertiesOnMutants) {
  constexpr int trials = 1500;
  for (const auto& [name, check] : test::properties::readers) {
    std::vector<std::string> seeds;
    for (const std::filesystem::path& folder : {test::fixture(""), test::record_fixture("")}) {
      for (const std::string& file : test::names_in(folder)) {
        if (file.ends_with(text(".", name))) seeds.push_back(test::read_file(folder / file));
      }
    }
    ASSERT_FALSE(seeds.empty()) << name;
    std::mt19937 random(1);
    int accepted = 0;
    for (int trial = 0; trial < trials; ++trial) {
      const std::vector<std::byte> mutant = test::mutated(seeds[trial % seeds.size()], random);
      ASSERT_NO_THROW(accepted += check(mutant) ? 1 : 0) << name << ", trial " << trial;
    }
    EXPECT_THAT(accepted, testing::AllOf(testing::Gt(trials / 50), testing::Lt(trials / 2))) << name;
  }
}

std::string repeated(std::string_view piece, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += piece;
  return all;
}

template <class Length>
std::string bytes_of(Length length) {
  return {reinterpret_cast<const char*>(&length), sizeof length};
}

struct Limits : testing::Test {
  static constexpr std::int64_t cap = 32 << 20;

  /// From now on this process dies if it takes more than `cap`, or 2 seconds of the processor.
  static void confine() {
    const auto bytes = static_cast<rlim_t>(test::process_bytes("VmData:") + cap);
    const rlimit memory{bytes, bytes}, time{2, 2};
    if (setrlimit(RLIMIT_DATA, &memory) != 0 || setrlimit(RLIMIT_CPU, &time) != 0) _exit(2);
  }

  /// A confined process must refuse to `read`, in a short line that has the `cause`.
  static void expect_refusal(FunctionRef<void()> read, std::string_view cause) {
    const auto attempt = [&] {
      confine();
      _exit(test::properties::accepts(cause, read) ? 1 : 0);
    };
    EXPECT_EXIT(attempt(), testing::ExitedWithCode(0), "") << cause;
  }

  /// A file of a gigabyte, which takes no room on the disk.
  fs::path huge(const std::string& start) const {
    fs::resize_file(test::write_file(file, start), 1 << 30);
    return file;
  }

  const test::Scratch scratch;
  const train::Checkpoints checkpoints{scratch.path};
  const fs::path file = (fs::create_directory(checkpoints.path_of(1)), checkpoints.path_of(1) / "shard-0.safetensors");
};

TEST_F(Limits, TheCapBinds) {
  EXPECT_DEATH(([]() noexcept { confine(), std::puts(std::string(2 * cap, 'x').c_str()); }()), "");
}

TEST_F(Limits, OfNpy) {
  const std::string start("\x93NUMPY\2\0", 8);
  const auto with_shape = [&](const std::string& shape, std::uint32_t length = 65'535) {
    std::string dict = "{'descr':'|u1','fortran_order':False,'shape':" + shape + "}";
    dict.resize(length, ' ');
    return test::write_file(file, start + bytes_of(length) + dict + "\7");
  };
  const auto refused = [](const fs::path& path, std::string_view cause) {
    expect_refusal([&] { io::load_npy<Array<int>>(path); }, cause);
  };
  EXPECT_EQ(io::load_npy<Array<int>>(with_shape("(1,1,1,1,1,1)")).item(), 7);
  refused(with_shape("()", 65'536), "the limit is 65535");
  refused(huge(start + bytes_of(1U << 29)), "the limit is 65535");
  refused(with_shape("(1,1,1,1,1,1,1)"), "more than 6 axes");
  refused(with_shape(std::string(60'000, '(')), "other than a size");
  refused(with_shape("(1000000000000,)"), "but it has 1");
  refused(with_shape("(),'" + std::string(60'000, 'k') + "':1"), "unknown or repeated key");
}

TEST_F(Limits, OfSafetensorsAndCheckpoints) {
  const auto with_header = [&](const std::string& json) {
    return test::write_file(file, bytes_of(std::uint64_t{json.size()}) + json + "\7");
  };
  const auto with_shape = [&](const std::string& shape) {
    return with_header(R"({"a\"":{"dtype":"U8","data_offsets":[0,1],"shape":)" + shape + "}}");
  };
  const auto refused = [&](const fs::path& path, std::string_view cause) {
    expect_refusal([&] { io::Safetensors{path}.names(); }, cause);
    expect_refusal([&] { checkpoints.restore(); }, cause);
  };
  EXPECT_EQ(io::Safetensors(with_shape("[1,1,1,1,1,1]" + repeated("\n ", 1000))).read<int>("a\"").item(), 7);
  refused(huge(bytes_of(std::uint64_t{100'000'001})), "limit of 100000000 bytes");
  expect_refusal([&] { io::Safetensors(with_shape("[1,1,1,1,1,1,1]")).shape("a\""); }, "more than 6 axes");
  refused(with_shape("[2" + repeated(",2", 1'000'000) + "]"), "too large");
  refused(with_shape(std::string(5'000'000, '[')), "a list in its shape");
  refused(with_shape(std::string(5'000'000, '\n')), "more than 1000 tabs and line breaks");
  refused(with_shape("[1000000000000]"), "does not fit its data_offsets");
  refused(with_header("{\"" + std::string(1'000'000, 'k') + "\":1}"), "cannot have a number");

  // The second name repeats the first, which only a header within the limit gets to hear.
  const std::string names = R"({"__metadata__":{)" + repeated(R"("": "",)", 1'000'000);
  refused(with_header(names), "the key '' twice");
  refused(with_header(names + R"("":""}})"), "more than 1000000 names");
}

TEST_F(Limits, OfAnIndexOfShards) {
  const auto refused = [](const fs::path& path, std::string_view cause) {
    expect_refusal([&] { io::Safetensors{path}.names(); }, cause);
  };
  const auto nested = [&](int levels) {
    return test::write_file(file,
                            R"({"weight_map":{},"x":)" + repeated("[", levels - 1) + repeated("]", levels - 1) + "}");
  };
  EXPECT_TRUE(io::Safetensors(nested(32)).names().empty());
  refused(nested(33), "more than 32 levels");
  refused(huge(R"({"weight_map":)"), "at most 100000000 bytes");
  refused(test::write_file(file, "{" + std::string(5'000'000, '\n')), "more than 1000 tabs and line breaks");
  refused(test::write_file(file, "{" + repeated(R"("":"",)", 1'000'001)), "more than 1000000 names");
}

/// Blocks of deflate that stand alone, and so can be repeated. None of them ends the stream.
std::string deflated(std::string bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(4096, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FULL_FLUSH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

TEST_F(Limits, OfNpz) {
  // One deflated member, a.npy, with the header of `elements` bytes, and then `mebibytes` of zeros.
  const auto with = [&](Index elements, int mebibytes, std::uint16_t members = 1) {
    const std::string header = detail::npy_header(DType::u8, {1, {elements}});
    const std::string last_block("\3\0", 2);
    const std::string packed =
        deflated(header) + repeated(deflated(std::string(1 << 20, '\0')), mebibytes) + last_block;
    const auto word = [](auto number) { return bytes_of(static_cast<std::uint32_t>(number)); };
    const std::string fields = std::string("\24\0\0\0\10\0", 6) + word(0) + word(0) + word(packed.size()) +
                               word(std::ssize(header) + elements) + word(5);
    const std::string local = "PK\3\4" + fields + "a.npy" + packed;
    const std::string directory =
        repeated(std::string("PK\1\2\24\0", 6) + fields + std::string(14, '\0') + "a.npy", members);
    return test::write_file(file, local + directory + "PK\5\6" + word(0) + bytes_of(members) + bytes_of(members) +
                                      word(directory.size()) + word(local.size()) + std::string(2, '\0'));
  };
  const auto refused = [](const fs::path& path, std::string_view cause) {
    expect_refusal([&] { io::Npz(path).read<std::uint8_t>("a"); }, cause);
  };
  refused(with(1 << 20, 1), "fails its checksum");
  refused(with(100, 8192), "inflates past the 228 bytes that it declares");
  refused(with(100, 0), "inflates to fewer than the 228 bytes");
  refused(with(1 << 30, 1), "cannot give");
  refused(with(1 << 20, 1, 60'000), "overlaps");

  // A gigabyte is not inflated to learn its shape, or that it does not fit.
  std::map<std::string, Tensor<std::uint8_t, 2>> model{{"a", {}}};
  const fs::path large = with(1 << 30, 1024);
  expect_refusal([&] { io::load_npz(large, model); }, "u8[1073741824] in the file");

  std::string crowded = test::read_file(test::fixture("zip64.npz"));
  crowded.replace(crowded.find("PK\6\6") + 32, 8, bytes_of(std::uint64_t{1'000'001}));
  refused(test::write_file(file, crowded), "more than 1000000 entries");
}

TEST_F(Limits, OfConfigurations) {
  using test::properties::Config;
  const auto with = [&](const std::string& json) { return test::write_file(file, json); };
  const auto refused = [](const fs::path& path, std::string_view cause) {
    expect_refusal([&] { train::load_config<Config>(path); }, cause);
  };
  const auto nested = [&](int levels) {
    return with("{\"seed\":" + repeated("[", levels - 1) + repeated("]", levels - 1) + "}");
  };
  const auto listed = [&](int values) { return with("{\"widths\":[[1" + repeated(",1", values - 4) + "]]}"); };
  EXPECT_EQ(train::load_config<Config>(with("{}" + std::string((1 << 20) - 2, ' '))), Config{});
  refused(with("{}" + std::string((1 << 20) - 1, ' ')), "at most 1 MiB");
  refused(huge("{"), "at most 1 MiB");
  refused(nested(32), "takes an integer");
  refused(nested(33), "more than 32 levels");
  refused(with(std::string(1'000'000, '[')), "more than 32 levels");
  EXPECT_EQ(train::load_config<Config>(listed(10'000)).widths.at(0).size(), 9997U);
  refused(listed(10'001), "more than 10000 values");
  refused(with("{\"stages\":[{}" + repeated(",{}", 2000) + "],\"" + std::string(500'000, 'z') + "\":1}"),
          "unknown option");
  refused(with("{\"" + std::string(500'000, 'z')), "not valid JSON");
}

}  // namespace bad_files_test
