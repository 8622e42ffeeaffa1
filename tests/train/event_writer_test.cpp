#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>
#include <weft/train/event_writer.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"

namespace event_writer_test {

using namespace weft;
using testing::HasSubstr;
namespace events = detail::events;
namespace fs = std::filesystem;

std::string hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string spelt;
  for (const unsigned char byte : bytes) spelt += {digits[byte / 16], digits[byte % 16]};
  return spelt;
}

std::string hex_of_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return hex(bytes.str());
}

TEST(Events, MatchKnownRecords) {
  EXPECT_EQ(hex(detail::tfrecord_checksum("123456789")), "e5b08ac7");
  EXPECT_EQ(hex(events::record(1, events::file_version())),
            "1800000000000000a37f4b2209000000000000f03f1a0d627261696e2e4576656e743a3286bf577a");
  EXPECT_EQ(hex(events::record(1, events::scalar("loss", 0.5f, 3))),
            "1a00000000000000129bd82d09000000000000f03f10032a0d0a0b0a046c6f7373150000003f7fb84377");
}

TEST(Events, KeepZerosAndLongNumbers) {
  EXPECT_EQ(hex(events::scalar("a", 0, 300)), "10ac022a0a0a080a01611500000000");
  EXPECT_THAT(hex(events::scalar(std::string(200, 'a'), 0, 0)), testing::StartsWith("10002ad3010ad0010ac80161"));
}

TEST(Histogram, CountsFiniteValuesInEqualBuckets) {
  const auto histogram = train::Histogram::of(std::vector<float>{-30, 0.5f, 1, 30, NAN, INFINITY});
  std::vector<double> counts(30);
  counts[0] = counts[29] = 1;
  counts[15] = 2;
  EXPECT_EQ(histogram.counts, counts);
  EXPECT_THAT((std::vector{histogram.least, histogram.greatest, histogram.sum, histogram.sum_of_squares}),
              testing::ElementsAre(-30, 30, 1.5, 1801.25));
  EXPECT_THAT(train::Histogram::of(std::vector{7, 7}).counts, testing::ElementsAre(2));
  EXPECT_THAT(train::Histogram::of(std::vector{NAN}).counts, testing::ElementsAre());
}

TEST(EventWriter, StartsANewFileThatSortsLastAndTellsItsFirstStep) {
  const fs::path folder = fs::temp_directory_path() / ("weft-events-" + std::to_string(getpid()));
  const train::EventWriter first(folder / "run");
  train::EventWriter second(folder / "run", 7);
  second.scalar("loss", 0.5, 7);
  second.flush();

  EXPECT_THAT(first.path().filename().string(), HasSubstr("tfevents"));
  EXPECT_LT(first.path(), second.path());
  EXPECT_THAT(hex_of_file(first.path()), testing::ContainsRegex(hex("brain.Event:2") + ".*10003a020801.{8}$"));
  EXPECT_THAT(hex_of_file(second.path()), testing::ContainsRegex("10073a020801.*" + hex("loss") + "150000003f.{8}$"));
  test::expect_error([&] { train::EventWriter(first.path() / "below"); }, {"cannot write events", "Not a directory"});
  fs::remove_all(folder);
}

TEST(EventWriter, RefusesATagThatIsNotUtf8) {
  const test::Scratch scratch;
  train::EventWriter writer(scratch.path);
  writer.scalar("caf\xc3\xa9 \xf0\x9f\x93\x89", 1, 0);
  writer.flush();
  const std::string before = hex_of_file(writer.path());
  // Latin-1, a character that is cut short, one that is overlong, a surrogate, and one past U+10FFFF.
  for (const std::string bad : {"\xe9!", "\xe2\x82", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"})
    test::expect_error([&] { writer.scalar("loss/" + bad, 1, 0); }, {R"("loss/\ufffd)", "not UTF-8"});
  writer.flush();
  EXPECT_EQ(hex_of_file(writer.path()), before);
}

}  // namespace event_writer_test
