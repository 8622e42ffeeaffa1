// Reads settings from a JSON file.
#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "weft/config/setting_keys.hpp"

namespace weft::detail {

/// A template, so that only a program that reads a configuration compiles the JSON parser.
template <class Json = nlohmann::json>
class ConfigFile {
 public:
  static constexpr std::size_t max_bytes = std::size_t{1} << 20U;
  static constexpr int max_depth = 32;
  static constexpr int max_values = 10'000;

  /// Overwrites the settings that the file at `path` gives.
  [[gnu::cold]] static void apply(const std::filesystem::path& path, Setting& root) {
    ConfigFile file(path, root);
    const Json document = file.parse(file.read());
    if (!document.is_object()) reject(file.name_, " must hold a JSON object, as in {\"key\": 1}.");
    file.assign(root, "", document);
    for (const std::string& key : file.nulls_) {
      if (!find_setting(root, key, false)->absent) file.refuse_repeat(key);
    }
  }

 private:
  using Event = typename Json::parse_event_t;
  using Kind = Setting::Kind;

  ConfigFile(const std::filesystem::path& path, Setting& root) : name_(path), place_(" in " + name_), root_(&root) {}

  /// A failure here is a plain `Error`. A `UsageError` must be the same in every process, and the file may be missing
  /// on one host only.
  std::string read() const {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(name_.c_str(), "rb"), std::fclose);
    std::string bytes;
    std::array<char, 4096> piece{};
    for (std::size_t count = piece.size(); file && count == piece.size() && bytes.size() <= max_bytes;) {
      count = std::fread(piece.data(), 1, piece.size(), file.get());
      bytes.append(piece.data(), count);
    }
    if (!file || std::ferror(file.get()) != 0) {
      fail("cannot read the configuration '", name_, "': ", std::generic_category().message(errno));
    }
    if (bytes.size() > max_bytes) reject(name_, " is too large for a configuration, which has at most 1 MiB.");
    if (bytes.find('\0') != std::string::npos) reject(name_, " is UTF-16, or is not text. Save it as UTF-8.");
    return bytes;
  }

  Json parse(const std::string& bytes) const {
    std::vector<std::set<std::string>> open_objects;
    int values = 0;
    const auto check = [&](int depth, Event event, const Json& parsed) {
      if (event == Event::key) {
        const auto& key = parsed.template get_ref<const std::string&>();
        if (!open_objects.back().insert(key).second) refuse_repeat(key);
      } else if (event == Event::object_end) {
        open_objects.pop_back();
      } else if (event != Event::array_end) {
        if (event != Event::value && depth == max_depth)
          reject(name_, " is nested more than ", max_depth, " levels deep.");
        if (++values > max_values) reject(name_, " has more than ", max_values, " values.");
        if (event == Event::object_start) open_objects.emplace_back();
      }
      return event == Event::key || event == Event::object_start || event == Event::array_start;
    };
    try {
      // With a callback, the parser scans a list again after each object in it. So the checking pass keeps no items.
      [[maybe_unused]] const Json empty =
          Json::parse(bytes, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
      return Json::parse(bytes, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    } catch (const typename Json::exception& error) {
      const std::string_view message = error.what();
      reject(name_, " is not valid JSON: ", excerpt(message.substr(message.find(' ') + 1)), ".");
    }
  }

  [[noreturn]] void refuse_repeat(std::string_view key) const {
    reject("'", excerpt(key), "' is given twice", place_, ".");
  }

  /// Throws if the file has already set `key`, or a part of it. A dotted name and a nested object can reach the same
  /// setting.
  void claim(const std::string& key) {
    const auto part = assigned_.lower_bound(key + ".");
    if ((part != assigned_.end() && part->starts_with(key + ".")) || !assigned_.insert(key).second) refuse_repeat(key);
  }

  static bool suits(const Setting& setting, const Json& json) {
    if (setting.kind == Kind::real && (json == "inf" || json == "-inf")) return true;
    if (setting.is_number()) return json.is_number();
    return setting.kind == Kind::flag ? json.is_boolean() : setting.kind == Kind::text && json.is_string();
  }

  void assign(Setting& setting, const std::string& key, const Json& json) {
    if (!json.is_object() || setting.kind != Kind::group) claim(key);
    setting.absent = setting.optional && json.is_null();
    if (setting.absent) return nulls_.push_back(key);
    if (setting.kind == Kind::group && json.is_object()) {
      for (const auto& [name, member] : json.template get_ref<const typename Json::object_t&>()) {
        const std::string below = key_below(key, name);
        assign(setting_to_change(*root_, below, place_), below, member);
      }
    } else if (setting.kind == Kind::list && json.is_array()) {
      setting.parts.clear();
      for (const Json& given : json) {
        Setting& item = add_item(setting);
        assign(item, key_below(key, item.name), given);
      }
    } else if (!suits(setting, json) ||
               !setting.accept(json.is_string() ? json.template get<std::string>() : json.dump(), key)) {
      setting.refuse_value(key, json.dump(), place_);
    }
  }

  std::string name_;
  std::string place_;
  Setting* root_;
  std::set<std::string> assigned_;
  std::vector<std::string> nulls_;  ///< A later key below one of these would make it present again.
};

}  // namespace weft::detail
