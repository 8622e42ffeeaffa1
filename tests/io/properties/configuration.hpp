// A property of the configuration reader. The input is a file, then a line of "--", then an argument on each line.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>
#include <vector>
#include <weft/train/config.hpp>

#include "io/properties/property.hpp"
#include "io/scratch.hpp"

namespace test::properties {

enum class Precision { single, half };
constexpr auto names_of(Precision /*any*/) { return std::array{"float", "half"}; }

struct Stage {
  float rate = 0.5f;
  std::optional<std::vector<double>> clips;

  bool operator==(const Stage&) const = default;
};

struct Config {
  std::int8_t epochs = 5;
  std::uint64_t seed = 0;
  bool shuffle = true;
  std::filesystem::path data = "here";
  Precision precision = Precision::single;
  std::vector<std::vector<int>> widths;
  std::optional<Stage> warm_up;
  std::vector<Stage> stages;

  bool operator==(const Config&) const = default;
};

/// What is accepted keeps its limits, and reads back from its own JSON. What is refused changes nothing.
inline bool configuration(Bytes input) {
  using namespace weft::train;
  const Scratch scratch;
  std::string_view rest = characters_of(input);
  const std::string file = write_file(scratch.path / "given.json", std::string(take_until("\n--\n", rest)));
  std::vector<std::string> words{"program", "config=" + file};
  // Such an argument would have the reader open some other file.
  while (!rest.empty() && !rest.starts_with("config=")) words.emplace_back(take_until("\n", rest));
  std::vector<const char*> arguments;
  for (const std::string& word : words) arguments.push_back(word.c_str());

  Config config;
  const Help help{"", {{"epochs", "", between(1, 100)}, {"data", "", not_empty()}}};
  std::ostringstream out;
  const auto read = [&] {
    static_cast<void>(configure(config, static_cast<int>(arguments.size()), arguments.data(), help, out));
  };
  if (!accepts(words.size() == 2 ? file : "", read)) {
    require(config == Config{}, "a refusal changes nothing");
    return false;
  }
  require(config.epochs >= 1 && config.epochs <= 100 && !config.data.empty(), "limits hold");

  std::string json;
  if (!accepts("data is not UTF-8", [&] { json = to_json(config); })) return true;
  const auto again = load_config<Config>(write_file(scratch.path / "again.json", json));
  require(again == config && to_json(again) == json, "a configuration reads back", json);
  return true;
}

}  // namespace test::properties
