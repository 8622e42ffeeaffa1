// Recognizes a file by its first bytes, so that an error can say what was given in place of the expected format.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weft/io/messages.hpp"

namespace weft::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";
/// How far from either end of a file a telltale name is looked for.
inline constexpr std::size_t sniffed_bytes = 1 << 20;

inline std::string_view as_characters(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Whether it starts with a 64-bit header length below 2^32, and then a JSON object.
inline bool starts_as_safetensors(std::string_view file) {
  return file.size() > 8 && file.substr(4).starts_with(std::string_view("\0\0\0\0{", 5));
}

inline bool starts_as_json_object(std::string_view file) {
  const std::size_t first = file.find_first_not_of(" \t\r\n");
  return first != file.npos && file[first] == '{' && file.substr(0, 8).find('\0') == file.npos;
}

/// The file name in the first local header of a zip archive. It is empty for any other file.
inline std::string_view first_zip_member(std::string_view file) {
  constexpr std::size_t name_length_at = 26;
  constexpr std::size_t name_at = 30;
  if (!file.starts_with("PK\3\4") || file.size() < name_at) return {};
  const auto byte = [&](std::size_t at) { return std::size_t{static_cast<unsigned char>(file[at])}; };
  return file.substr(name_at, byte(name_length_at) + 256 * byte(name_length_at + 1));
}

struct FileKind {
  /// Which of Weft's readers should try it. A zip archive whose first member is no .npy file may still be a .npz.
  enum Format : char { foreign, npy, zip, safetensors };

  std::string_view noun;
  std::string_view remedy;
  Format format = foreign;
  bool certain = true;  ///< Whether its signature is too long for raw numbers to match by chance.

  /// "it is a zip archive, not a .npy file. Unpack it first"
  std::string in_place_of(std::string_view expected) const {
    return text("it is ", noun, ", not ", expected, ". ", remedy);
  }
};

/// Nothing for a file of no known kind.
inline std::optional<FileKind> kind_of_file(std::span<const std::byte> bytes) {
  const std::string_view file = as_characters(bytes);
  const std::string_view member = first_zip_member(file);
  constexpr std::string_view convert = "Load it in Python, and save its arrays as safetensors or .npy";
  if (file.starts_with("version https://git-lfs.github.com/spec/"))
    return FileKind{"a Git LFS pointer", "Run `git lfs pull` to fetch the file that it stands for"};
  if (file.starts_with(npy_magic)) return FileKind{"a .npy file", "Read it with io::load_npy", FileKind::npy};
  if (member.ends_with(".npy"))
    return FileKind{"a .npz file", "Read it with io::load_npz, from <weft/npz.hpp>", FileKind::zip};
  // torch.save writes a zip archive, or in its legacy format a pickle that starts with this number.
  const std::string_view directory =
      member.empty() ? "" : file.substr(file.size() - std::min(file.size(), sniffed_bytes));
  if (member.ends_with("/data.pkl") || directory.find("/data.pkl") != file.npos ||
      file.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"))
    return FileKind{"a PyTorch file", "Convert it with safetensors.torch.save_file(torch.load(path), new_path)"};
  if (file.starts_with("\x89HDF\r\n\x1a\n")) return FileKind{"an HDF5 file", convert};
  if (starts_as_safetensors(file)) {
    const bool has_an_entry = file.substr(0, sniffed_bytes).find("\"data_offsets\"") != file.npos;
    return FileKind{"a safetensors file", "Read it with io::load_safetensors", FileKind::safetensors, has_an_entry};
  }
  if (!member.empty()) return FileKind{"a zip archive", "Unpack it first", FileKind::zip, false};
  if (file.starts_with("GGUF")) return FileKind{"a GGUF file", convert, FileKind::foreign, false};
  if (file.starts_with("\x1f\x8b\x08")) return FileKind{"a gzip file", "Unpack it first", FileKind::foreign, false};
  if (file.starts_with("\x80") && file.size() > 2 && file[1] >= 2 && file[1] <= 5 && file.ends_with('.'))
    return FileKind{"a Python pickle", convert, FileKind::foreign, false};
  if (file.starts_with("<!DOCTYPE") || file.starts_with("<!doctype") || file.starts_with("<html"))
    return FileKind{"a web page", "Download the file itself, and not the page that shows it", FileKind::foreign, false};
  return std::nullopt;
}

}  // namespace weft::detail
