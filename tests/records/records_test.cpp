// TFRecord files, WebDataset shards and class folders: as other programs write them, and damaged.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>
#include <weft/records.hpp>

#include "io/scratch.hpp"
#include "records/fixtures.hpp"
#include "support/errors.hpp"

namespace records_test {

using namespace weft;
using namespace std::string_literals;
using test::record_fixture;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using Strings = std::vector<std::string>;
using Integers = std::vector<std::int64_t>;

struct Records : testing::Test {
  std::string file(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories((scratch.path / name).parent_path());
    return test::write_file(scratch.path / name, bytes);
  }

  std::string gzipped(const std::string& bytes) const {
    const std::string path = scratch.path / "gzipped";
    gzFile out = gzopen(path.c_str(), "wb");
    gzwrite(out, bytes.data(), static_cast<unsigned>(bytes.size()));
    gzclose(out);
    return test::read_file(path);
  }

  /// Each image as "LABEL BYTES", and then the reason for each that was skipped.
  static Strings read(const std::string& pattern, const io::ImageSetOptions& options = {.classes = 3}) {
    const SkippedRecords skipped(100);
    Strings lines;
    auto source = io::read_images(pattern, options).skip_errors(skipped)(0, 1);
    while (const auto next = source.next()) {
      if (next->example)
        lines.push_back(std::to_string(next->example->label) + " " + next->example->encoded.substr(0, 8));
    }
    std::ranges::copy(skipped.reasons(), std::back_inserter(lines));
    return lines;
  }

  static std::string record(const std::string& image, std::int64_t label) {
    const io::TfExample example{{{"image/encoded", Strings{image}}, {"image/class/label", Integers{label}}}};
    return detail::tfrecord_frame(example.serialized());
  }

  test::Scratch scratch;
};

TEST_F(Records, ReadsAndRewritesWhatTensorFlowWrote) {
  for (const std::string name : {"plain", "gzip", "zlib"}) {
    Strings copies;
    for (const io::TfExample& example : test::examples_in(record_fixture(name + ".tfrecord"))) {
      EXPECT_EQ(example.one<std::int64_t>("image/class/label"), std::ssize(copies));
      EXPECT_EQ(example.one<float>("floats"), static_cast<float>(copies.size()) / 2);
      copies.push_back(example.serialized());
    }
    io::write_tfrecords(scratch.path / "copy", copies);
    EXPECT_EQ(test::read_file(scratch.path / "copy"), test::read_file(record_fixture("plain.tfrecord"))) << name;
  }
  const io::TfExample example = test::examples_in(record_fixture("images.tfrecord")).at(0);
  EXPECT_THAT(example.list<std::int64_t>("integers"), ElementsAre(-1, std::int64_t{1} << 62, 0));
  EXPECT_THAT(example.list<float>("floats"), ElementsAre(0.5f, -3.f));
  EXPECT_THAT(example.list<std::string>("strings"), ElementsAre("", "a\0b"s));
  test::expect_error([&] { example.one<float>("floats"); }, {"'floats' has 2 values"});
  test::expect_error([&] { example.list<float>("form"); }, {"'form' holds bytes, not floats"});
}

TEST_F(Records, TakesUnpackedNumbersAndTheLaterOfTwoFeatures) {
  const std::string unpacked = "\x0a\x0d\x0a\x0b\x0a\x01n\x12\x06\x1a\x04\x08\x05\x08\x06";
  const std::string earlier = io::TfExample{{{"n", Integers{1}}, {"none", {}}}}.serialized();
  const io::TfExample example = io::TfExample::parse(earlier + unpacked);
  EXPECT_THAT(example.list<std::int64_t>("n"), ElementsAre(5, 6));
  EXPECT_THAT(example.list<float>("none"), ElementsAre());
}

TEST_F(Records, APlainFileMayStartAsGzipDoes) {
  const std::string bytes(0x088b1f, 'x');
  EXPECT_EQ(io::TfRecordReader(file("a", detail::tfrecord_frame(bytes))).next(), bytes);
}

TEST_F(Records, GzipMayHaveSeveralMembersOrNoRecord) {
  EXPECT_THAT(read(file("a", gzipped(record("a", 0)) + gzipped(record("b", 2)))), ElementsAre("0 a", "2 b"));
  EXPECT_THAT(read(file("b", gzipped(""))), ElementsAre());
  EXPECT_THAT(read(file("c", "")), ElementsAre());
}

TEST_F(Records, LabelsAreNeverShiftedByAGuess) {
  const std::string from_one = file("one", record("a", 1) + record("b", 3));
  test::expect_error([&] { read(from_one); },
                     {"record 1 of " + from_one, "its label is 3, and the 3 classes run from 0 to 2", "start at 1"});
  EXPECT_THAT(read(from_one, {.classes = 3, .first_label = 1}), ElementsAre("0 a", "2 b"));
  test::expect_error([&] { read(file("zero", record("a", 0)), {.classes = 3, .first_label = 1}); }, {"start at 0"});
  EXPECT_THAT(read(file("stray", record("a", 9) + record("b", -1))),
              ElementsAre(HasSubstr("is 9"), HasSubstr("is -1")));
}

TEST_F(Records, ABadRecordIsNamedAndTheNextIsRead) {
  std::string flipped = record("b", 1);
  flipped[20] ^= 1;
  const std::string unlabelled = detail::tfrecord_frame(io::TfExample{{{"image/encoded", Strings{"c"}}}}.serialized());
  const std::string path = file("a", record("a", 0) + flipped + unlabelled + detail::tfrecord_frame("\x0a\x7f") +
                                         record(std::string(5000, 'd'), 0) + record("e", 2));
  EXPECT_THAT(read(path, {.classes = 3, .most_bytes = 100}),
              ElementsAre("0 a", "2 e", "record 1 of " + path + ": it fails its checksum",
                          HasSubstr("no feature 'image/class/label'. It has: image/encoded"),
                          HasSubstr("not a tf.Example"), HasSubstr("and the limit is 100")));
}

TEST_F(Records, DamageThatHidesTheNextRecordEndsTheFile) {
  const std::string whole = record("a", 0) + record("b", 1) + record("c", 2);
  const std::size_t one = whole.size() / 3;
  for (const std::size_t kept : {one + 5, one + 20, 2 * one - 1})
    EXPECT_THAT(read(file("a", whole.substr(0, kept))), ElementsAre("0 a", HasSubstr("ends in the middle")));
  EXPECT_THAT(read(file("a", std::string(whole).replace(one, 1, "?"))),
              ElementsAre("0 a", HasSubstr("its length fails")));

  const std::string length = detail::to_little_endian(std::uint64_t{1} << 60, 8);
  EXPECT_THAT(read(file("a", length + detail::tfrecord_checksum(length))),
              ElementsAre(HasSubstr("the limit is 67108864")));
  const std::string packed = gzipped(whole);
  EXPECT_THAT(read(file("a", packed.substr(0, packed.size() - 4))),
              ElementsAre("0 a", "1 b", "2 c", HasSubstr("cut short")));
}

TEST_F(Records, AFileOfAnotherKindIsAnErrorEvenWhenSkipping) {
  test::expect_error([&] { read(file("notes", "Shard 1 of ImageNet")); }, {"notes: it is not a TFRecord file"});
  test::expect_error([&] { read(file("a.tar", record("a", 0))); }, {"a.tar: it is not a tar archive"});
  test::expect_error([&] { read(file("b", "version https://git-lfs.github.com/spec/v1")); }, {"git lfs pull"});
  test::expect_error([&] { io::TfRecordReader(scratch.path / "none"); }, {"none: No such file"});
}

TEST_F(Records, WebDatasetsOfEachTarFormatGiveTheSameSamples) {
  for (const std::string name : {"ustar.tar", "gnu.tar", "pax.tar"}) {
    const std::string bytes = test::read_file(record_fixture(name));
    EXPECT_THAT(read(file("a.tar", bytes)), ElementsAre("2 first", "0 xxxxxxxx")) << name;
    io::WebDatasetReader reader(file("a.tgz", gzipped(bytes)));
    EXPECT_THAT(reader.next().value().files, ElementsAre(Pair("cls", "2\n"), Pair("jpg", "first")));
    const io::WebSample second = reader.next().value();
    EXPECT_THAT(second.key, testing::MatchesRegex("(folder/){16}b"));
    EXPECT_THAT(second.files, ElementsAre(Pair("cls", "0"), Pair("mask.png", ""), Pair("png", std::string(600, 'x'))));
    EXPECT_FALSE(reader.next());
  }
}

TEST_F(Records, ABadSampleOrArchiveIsNamed) {
  const std::string bytes = test::read_file(record_fixture("ustar.tar"));
  const auto changed = [&](std::size_t at, const std::string& to) {
    return file("a.tar", std::string(bytes).replace(at, to.size(), to));
  };
  const std::size_t label = bytes.find("2\n\0"s);
  EXPECT_THAT(read(changed(label, "2x")),
              ElementsAre("0 xxxxxxxx", HasSubstr("the sample './a' has '2x' in its .cls")));
  EXPECT_THAT(read(changed(label, " 1")), ElementsAre("1 first", "0 xxxxxxxx"));
  EXPECT_THAT(read(changed(label - 512, "?")), ElementsAre(HasSubstr("fails its checksum")));
  EXPECT_THAT(read(changed(label - 512, std::string(512, '\0'))),
              ElementsAre(HasSubstr("goes on after a block of zeros")));
  EXPECT_THAT(read(file("a.tar", bytes), {.classes = 3, .most_bytes = 500}),
              ElementsAre("2 first", HasSubstr("limit of 500")));
  EXPECT_THAT(read(file("a.tar", bytes.substr(0, bytes.size() - 1536))),
              ElementsAre("2 first", HasSubstr("cut short")));
}

TEST_F(Records, FoldersAreClassesInTheOrderOfTheirNames) {
  for (const std::string name :
       {"b/2.JPEG", "b/1.png", "b/._1.png", "b/Thumbs.db", "C/deep/3.jpg", "a/4.webp", ".hidden/5.jpg", "6.jpg"})
    file("set/" + name, name);
  const std::string root = scratch.path / "set";
  EXPECT_THAT(io::class_names(root), ElementsAre("C", "a", "b"));
  EXPECT_THAT(read(root + "/"), ElementsAre("0 C/deep/3", "1 a/4.webp", "2 b/1.png", "2 b/2.JPEG"));
  EXPECT_THAT(read(root, {.classes = 3, .most_bytes = 8}),
              testing::Contains(root + "/C/deep/3.jpg: it has 12 bytes, and the limit is 8"));
  test::expect_error([&] { read(root, {.classes = 4}); }, {"folders for 3 classes"});
  test::expect_error([&] { read(root + "/b"); }, {"no folder for each class"});
  file("set/A/notes.txt", "");
  test::expect_error([&] { read(root); }, {"set/A has no images"});
}

}  // namespace records_test
