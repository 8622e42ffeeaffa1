#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <vector>
#include <weft/train/config.hpp>

#include "support/errors.hpp"

namespace config_test {

using namespace weft;
using test::expect_error;
using testing::ElementsAre;
using testing::HasSubstr;

enum class Precision { single, half };
constexpr auto names_of(Precision /*any*/) { return std::array{"float", "half"}; }

struct Optimizer {
  float rate = 0.5f;
  double clip = std::numeric_limits<double>::infinity();

  static std::vector<train::KeyHelp> help() { return {{"rate", "the learning rate", train::between(0, 1)}}; }
  bool operator==(const Optimizer&) const = default;
};

struct Config {
  int epochs = 5;
  std::uint64_t seed = 0;
  bool shuffle = true;
  std::string backend = "cpu";
  std::filesystem::path data = "here";
  Precision precision = Precision::single;
  std::optional<std::int8_t> patience;
  std::vector<int> widths = {8, 4};
  Optimizer optimizer;

  bool operator==(const Config&) const = default;
};

struct Staged {
  std::optional<Optimizer> warm_up;
  std::vector<Optimizer> stages = {{}};
};

struct Plan {
  Staged first;
};

class Configuration : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string file(const std::string& contents, const std::string& name = "run.json") const {
    std::ofstream(folder_ / name, std::ios::binary) << contents;
    return folder_ / name;
  }

  bool parse(const std::vector<std::string>& arguments) {
    std::vector<const char*> argv{"program"};
    for (const std::string& argument : arguments) argv.push_back(argument.c_str());
    return train::configure(config_, static_cast<int>(argv.size()), argv.data(), help_, out_);
  }

  std::string error_of(const std::string& argument) {
    try {
      parse({"seed=9", argument});
    } catch (const train::UsageError& error) {
      EXPECT_EQ(config_, Config{});
      return error.what();
    }
    return "no error";
  }

  std::string error_in(const std::string& contents) { return error_of("config=" + file(contents)); }

  Config config_;
  train::Help help_{"Trains a model.",
                    {{"epochs", "passes over the data", train::between(1, 100)},
                     {"backend", "where to run", train::one_of({"cpu", "cuda"})},
                     {"data", "a folder", train::not_empty()},
                     {"widths", "", train::at_least(1)}}};
  std::ostringstream out_;
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / ("weft-config-" + std::to_string(getpid()));
};

TEST_F(Configuration, KeepsDefaults) {
  EXPECT_TRUE(parse({}));
  EXPECT_EQ(config_, Config{});
  EXPECT_EQ(out_.str(), "");
}

TEST_F(Configuration, AssignsEachTypeAndReadsItsOwnJson) {
  EXPECT_TRUE(parse({"epochs=7", "epochs=1e2", "seed=18446744073709551615", "shuffle=false", "backend=cuda",
                     "data=a=\"b\" c\\é", "precision=half", "patience=-3", "widths=[1, 2,3]", "optimizer.rate=1e-3"}));
  const Config expected{100, ~0ULL, false, "cuda", "a=\"b\" c\\é", Precision::half, -3, {1, 2, 3}, {1e-3f}};
  EXPECT_EQ(config_, expected);
  EXPECT_EQ(train::load_config<Config>(file(train::to_json(expected))), expected);
  EXPECT_EQ(train::load_config<Config>(file(train::to_json(Config{}))), Config{});

  EXPECT_TRUE(parse({"patience=null", "widths=", "clip=2"}));
  EXPECT_EQ(config_.patience, std::nullopt);
  EXPECT_THAT(config_.widths, ElementsAre());
  EXPECT_EQ(config_.optimizer.clip, 2);
}

TEST_F(Configuration, ArgumentsOverrideFilesWhereverTheyStand) {
  const std::string first = file(R"({"epochs": 2, "seed": 2, "optimizer": {"rate": 0.25, "clip": 2}})", "first.json");
  const std::string second = file(R"({"epochs": 3, "seed": 3, "optimizer.clip": 3, "widths": [6]})");
  EXPECT_TRUE(parse({"epochs=4", "config=" + first, "widths.0=7", "config=" + second}));
  EXPECT_EQ(config_.epochs, 4);
  EXPECT_EQ(config_.seed, 3);
  EXPECT_EQ(config_.optimizer, (Optimizer{0.25f, 3}));
  EXPECT_THAT(config_.widths, ElementsAre(7));
}

TEST_F(Configuration, HoldsOptionalAndRepeatedStructs) {
  const auto read = train::load_config<Staged>(file(R"({"stages": [{"rate": 1}, {"clip": 2}]})"));
  auto staged = train::load_config<Staged>(file(train::to_json(read)));
  EXPECT_EQ(staged.warm_up, std::nullopt);
  const auto change = [&](const char* argument) {
    EXPECT_TRUE(train::parse_command_line(staged, 2, std::array{"program", argument}.data()));
  };
  change("warm_up.clip=4");
  change("stages.1.rate=0");
  EXPECT_EQ(staged.warm_up, (Optimizer{0.5f, 4}));
  EXPECT_THAT(staged.stages, ElementsAre(Optimizer{1}, Optimizer{0, 2}));
  expect_error([&] { change("rate=1"); }, {"could mean any of warm_up.rate, stages.0.rate, stages.1.rate"});
  expect_error([&] { change("stages=1"); }, {"set it in a file"});
}

TEST_F(Configuration, HelpShowsEveryKeyWhateverElseIsGiven) {
  EXPECT_FALSE(parse({"nonsense", "epochs=9", "--help"}));
  EXPECT_EQ(config_, Config{});
  EXPECT_THAT(out_.str(), testing::StartsWith("Trains a model.\n"));
  for (const char* entry :
       {"epochs=5\n      passes over the data (an integer from 1 to 100)\n", "seed=0\n      (an integer)\n",
        "precision=float\n      (one of float, half)\n", "patience=null\n      (an integer, or null)\n",
        "widths=[8,4]\n      (a list, each item an integer of at least 1)\n",
        "optimizer.rate=0.5\n      the learning rate (a number from 0 to 1)\n", "config=FILE\n"}) {
    EXPECT_THAT(out_.str(), HasSubstr(entry));
  }
}

TEST_F(Configuration, RefusesBadValues) {
  for (const std::string value : {"", "0", "101", "-3", "two", "3x", "2.5", " 3", "99999999999999999999", "null"}) {
    EXPECT_EQ(error_of("epochs=" + value), "weft: option epochs takes an integer from 1 to 100, not '" + value + "'.");
  }
  for (const std::string value : {"nan", "inf", "1e99", "1.5", "0,5"}) {
    EXPECT_EQ(error_of("rate=" + value),
              "weft: option optimizer.rate takes a number from 0 to 1, not '" + value + "'.");
  }
  EXPECT_THAT(error_of("seed=-1"), HasSubstr("from 0 to 18446744073709551615"));
  EXPECT_THAT(error_of("patience=128"), HasSubstr("from -128 to 127, or null"));
  EXPECT_THAT(error_of("widths=1,0"), HasSubstr("widths.1 takes an integer of at least 1, not '0'"));
  EXPECT_EQ(error_of("shuffle=maybe"), "weft: option shuffle takes true or false, not 'maybe'.");
  EXPECT_EQ(error_of("backend=tpu"), "weft: option backend takes one of cpu, cuda, not 'tpu'.");
  EXPECT_EQ(error_of("precision=8"), "weft: option precision takes one of float, half, not '8'.");
  EXPECT_EQ(error_of("data="), "weft: option data takes some text, not ''.");
  EXPECT_EQ(error_of("optimizer=adam"), "weft: option optimizer takes a group of options, not 'adam'.");
  for (const char* argument : {"epochs", "=3", ""}) EXPECT_THAT(error_of(argument), HasSubstr("form key=value"));
}

TEST_F(Configuration, AFixedKeyTakesOnlyItsDefault) {
  help_.keys.push_back({"backend", "", train::fixed_when("built", "Build another.")});
  EXPECT_EQ(error_of("backend=cuda"), "weft: this program was built for backend=cpu, not backend=cuda. Build another.");
  EXPECT_TRUE(parse({"backend=cpu"}));
}

TEST_F(Configuration, SuggestsOnlyANearKey) {
  EXPECT_THAT(error_of("epocs=3"), HasSubstr("weft: unknown option 'epocs'. Did you mean 'epochs'?"));
  EXPECT_THAT(error_of("--epochs=3"), HasSubstr("Did you mean 'epochs'?"));
  EXPECT_THAT(error_of("optimiser.rate=1"), HasSubstr("Did you mean 'optimizer.rate'?"));
  EXPECT_THAT(error_of("momentum=3"), HasSubstr("'momentum'. The options are: epochs, seed, shuffle, backend, "));
  EXPECT_THAT(error_in(R"({"rate": 1})"), HasSubstr("run.json. Did you mean 'optimizer.rate'?"));
  EXPECT_EQ(detail::edit_distance("kitten", "sitting"), 3);
}

TEST_F(Configuration, RefusesHelpThatDoesNotFit) {
  help_.keys = {{"epoch", "passes"}};
  expect_error([&] { parse({}); }, {"describes 'epoch'", "Did you mean 'epochs'?"});
  help_.keys = {{"data", "", train::at_least(1)}};
  expect_error([&] { parse({}); }, {"gives data a limit that does not suit it"});
}

TEST_F(Configuration, ReadsFilesAsPeopleSaveThem) {
  EXPECT_TRUE(
      parse({"config=" + file("\xEF\xBB\xBF// A run\r\n{\r\n\t\"epochs\": 5.0, /* or 6 */ \"seed\": 1e3\r\n}")}));
  EXPECT_EQ(config_.epochs, 5);
  EXPECT_EQ(config_.seed, 1000);
}

TEST_F(Configuration, NamesTheFileAndWhatIsWrongInIt) {
  EXPECT_THAT(error_in(R"({"epochs": "5"})"), HasSubstr("run.json takes an integer from 1 to 100, not \"5\"."));
  EXPECT_THAT(error_in(R"({"optimizer": {"rate": 2}})"),
              testing::ContainsRegex("optimizer.rate in .*run.json.* not 2"));
  EXPECT_THAT(error_in(R"({"widths": [1, [2]]})"), testing::ContainsRegex("widths.1 in .* not .2."));
  EXPECT_THAT(error_in(R"({"shuffle": null})"), HasSubstr("takes true or false, not null"));
  EXPECT_THAT(error_in("{\n\"seed\": 1\n\"epochs\": 2}"),
              HasSubstr("run.json is not valid JSON: parse error at line 3"));
  EXPECT_THAT(error_in(R"({"data": "a\u0000b"})"), HasSubstr(R"(takes some text, not "a\u0000b")"));
  EXPECT_THAT(error_in(""), HasSubstr("run.json is not valid JSON"));
  EXPECT_THAT(error_in("[]"), HasSubstr("run.json must hold a JSON object"));
  EXPECT_THAT(error_in(R"({"seed": 1, "optimizer": {}, "seed": 1})"), HasSubstr("'seed' is given twice in "));
  EXPECT_THAT(error_in(R"({"optimizer": {"rate": 1}, "optimizer.rate": 0})"), HasSubstr("rate' is given twice"));
  EXPECT_THAT(error_in({"\xFF\xFE{\0}\0", 6}), HasSubstr("Save it as UTF-8"));
  expect_error([&] { parse({"config=" + (folder_ / "none").string()}); }, {"cannot read", "none", "No such file"});
  expect_error([&] { parse({"config=" + folder_.string()}); }, {"cannot read", "directory"});
}

TEST_F(Configuration, RefusesKeysThatUndoEachOther) {
  const auto refused = [&](const std::string& contents, std::string_view cause) {
    expect_error([&] { train::load_config<Plan>(file(contents)); }, {cause, "is given twice"});
  };
  refused(R"({"first": {"warm_up": null}, "first.warm_up.rate": 1})", "'first.warm_up'");
  refused(R"({"first": {"warm_up.rate": 1}, "first.warm_up": null})", "'first.warm_up'");
  refused(R"({"first": {"stages.0.rate": 1}, "first.stages": [{}]})", "'first.stages'");
}

TEST_F(Configuration, KeepsTheSignOfZero) {
  EXPECT_TRUE(std::signbit(train::load_config<Optimizer>(file(train::to_json(Optimizer{-0.f}))).rate));
}

TEST_F(Configuration, WritesNothingThatItCouldNotRead) {
  config_.data = "\xFF";
  expect_error([&] { train::to_json(config_); }, {"data is not UTF-8"});
  expect_error([] { train::to_json(Optimizer{std::numeric_limits<float>::quiet_NaN()}); }, {"rate is not a number"});
}

}  // namespace config_test
