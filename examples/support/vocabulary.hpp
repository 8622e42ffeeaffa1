// Prints tokens as text, by the tokenizer.json of a byte-level tokenizer such as GPT-2's or SmolLM2's.
#pragma once

#include <bit>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "idx_file.hpp"

namespace support {

class Vocabulary {
 public:
  explicit Vocabulary(const std::filesystem::path& path) {
    try {
      std::ifstream file(path);
      if (!file) throw file_error(path, "cannot be opened");
      const auto tokenizer = nlohmann::json::parse(file);
      for (const auto& word : tokenizer.at("model").at("vocab").items()) words_[word.value()] = word.key();
      for (const auto& added : tokenizer.at("added_tokens")) {
        if (added.at("special")) words_.erase(added.at("id").get<std::int32_t>());
      }
    } catch (const nlohmann::json::exception&) {
      throw file_error(path, "is not a tokenizer");
    }
  }

  /// A special token prints nothing. A character that spans several tokens waits for its last.
  void print(std::int32_t token) {
    const std::string& word = words_[token];
    for (std::size_t i = 0; i < word.size(); ++i) {
      int code = static_cast<unsigned char>(word[i]);
      if (code >= 0x80) code = (code & 0x1F) << 6 | (word[++i] & 0x3F);
      put(byte_for(code));
    }
    std::fflush(stdout);
  }

  void end_line() { put('\n'); }

 private:
  /// The file spells the 68 bytes that would not show as the code points from 256 on.
  static unsigned char byte_for(int code) {
    const int hidden = code - 256;
    return static_cast<unsigned char>(hidden < 0 ? code : hidden <= ' ' ? hidden : hidden < 67 ? hidden + 94 : 0xAD);
  }

  /// Drops what is not a whole character of UTF-8.
  void put(unsigned char byte) {
    if (std::countl_one(byte) != 1) pending_.clear();
    pending_ += static_cast<char>(byte);
    const int ones = std::countl_one(static_cast<unsigned char>(pending_[0]));
    if (ones == 0 || (ones > 1 && std::ssize(pending_) == ones))
      std::fwrite(pending_.data(), 1, pending_.size(), stdout);
  }

  std::map<std::int32_t, std::string> words_;
  std::string pending_;
};

}  // namespace support
