// The settings that a run was started with, and which of them a program that resumes it has changed.
#pragma once

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "weft/checkpoint/entry.hpp"
#include "weft/checkpoint/format.hpp"

namespace weft {
namespace detail {

/// Values by name, each as text. Two values are equal if their texts are.
using NamedTexts = std::map<std::string, std::string, std::less<>>;

/// The text of a value that is too long to write out: `what` it is, and its checksum.
inline std::string text_of_checksum(std::string_view what, std::uint32_t checksum) {
  return text("(", what, " with CRC ", checksum_text(checksum), ")");
}
inline std::string text_of_checksum(std::string_view what, std::string_view bytes) {
  return text_of_checksum(what, crc32c(std::as_bytes(std::span(bytes))));
}

/// Whether the text is that of a float, which has a point or an exponent or is "inf" or "nan", or a checksum of floats.
inline bool is_float_text(std::string_view value) {
  return value.starts_with("(") ? value.starts_with("(floats") : value.find_first_of(".en") != std::string_view::npos;
}

/// Each element of a leaf, in the fewest digits that tell it from any other.
inline std::vector<std::string> texts_of_elements(const LeafRef& leaf) {
  std::vector<std::string> texts;
  const auto read_as = [&]<class T>(T number) {
    stream_leaf(leaf, dtype_of<T>, [&](std::span<const std::byte> piece) {
      for (std::size_t at = 0; at < piece.size(); at += sizeof number) {
        std::memcpy(&number, piece.data() + at, sizeof number);
        char digits[32];
        std::string& added = texts.emplace_back(digits, std::to_chars(digits, std::end(digits), number).ptr);
        if (std::is_floating_point_v<T> && !is_float_text(added)) added += ".0";
      }
    });
  };
  if (is_float(leaf.type)) {
    leaf.type == DType::f64 ? read_as(double{}) : read_as(float{});
  } else {
    leaf.type == DType::u64 ? read_as(std::uint64_t{}) : read_as(std::int64_t{});
  }
  return texts;
}

/// The leaves that are one number, or one for each member of an ensemble. Every process calls this, and gets the same.
inline NamedTexts scalars_of(const ProcessGroup& processes, const StateDict& state) {
  const auto own_parts = [&] {
    ByteBuffer out;
    for (const LeafRef& leaf : state.leaves) {
      if (leaf.path.starts_with("loop.")) continue;
      if (!state.is_scalar(leaf)) continue;
      Index member = leaf.portion && state.kind_of(leaf.path) == EntryKind::ensemble ? leaf.portion->offsets[0] : 0;
      for (const std::string& value : texts_of_elements(leaf)) {
        out.put(leaf.path);
        out.put(member++);
        out.put(value);
      }
    }
    return out.bytes;
  };
  std::map<std::string, std::map<Index, std::string>> members;
  for (std::string& bytes : processes.all_gather(own_parts)) {
    for (ByteBuffer in(std::move(bytes)); !in.finished();) {
      auto& leaf = members[in.take<std::string>()];
      const auto member = in.take<Index>();
      leaf.emplace(member, in.take<std::string>());
    }
  }
  NamedTexts scalars;
  for (const auto& [path, values] : members) {
    const std::string& first = values.begin()->second;
    std::string all;
    for (const auto& member : values) all += member.second + ",";
    const bool are_equal = std::ranges::all_of(values, [&](const auto& member) { return member.second == first; });
    scalars[path] = are_equal ? first : text_of_checksum(is_float_text(first) ? "floats" : "integers", all);
  }
  return scalars;
}

template <class Leaf>
std::string text_of_setting(const Leaf& leaf) {
  if constexpr (std::is_same_v<Leaf, std::filesystem::path>) {
    return text_of_setting(leaf.string());
  } else if constexpr (std::is_convertible_v<const Leaf&, std::string_view>) {
    const std::string_view characters = leaf;
    const bool is_plain = std::ranges::all_of(characters, [](char c) { return c >= ' ' && c <= '~'; });
    return is_plain && characters.size() <= 200 ? text("'", characters, "'") : text_of_checksum("text", characters);
  } else if constexpr (std::is_enum_v<Leaf>) {
    return text(static_cast<std::int64_t>(leaf));
  } else if constexpr (std::is_integral_v<Leaf>) {
    return text(+leaf);
  } else {
    const LeafRef ref = ref_to<LeafUse::file>(leaf);
    if (ref.shape.rank == 0) return texts_of_elements(ref)[0];
    std::uint32_t checksum = 0;
    stream_leaf(ref, ref.type, [&](std::span<const std::byte> piece) { checksum = crc32c(piece, checksum); });
    return text_of_checksum(describe(ref.type, ref.shape), checksum);
  }
}

/// What a checkpoint's metadata says of the values that a run began with.
struct RunSettings {
  NamedTexts declared;  ///< Those of `train::fixed`.
  NamedTexts initial;   ///< The scalars of the entries when the run began,
  NamedTexts current;   ///< and at the checkpoint.

  static RunSettings read(const io::Metadata& metadata) {
    RunSettings settings;
    for (const auto& [key, value] : metadata) {
      const std::string name = key.substr(key.find('.') + 1);
      if (key.starts_with("fixed.")) settings.declared[name] = value;
      if (key.starts_with("initial.")) settings.initial[name] = value;
      if (key.starts_with("current.")) settings.current[name] = value;
    }
    settings.current.insert(settings.initial.begin(), settings.initial.end());
    return settings;
  }

  void write(io::Metadata& metadata) const {
    for (const auto& [name, value] : declared) metadata["fixed." + name] = value;
    for (const auto& [path, value] : initial) {
      metadata["initial." + path] = value;
      if (const auto now = current.find(path); now != current.end() && now->second != value)
        metadata["current." + path] = now->second;
    }
  }

  struct Change {
    std::string name;
    std::string before;
    std::string after;
  };

  /// What a program that starts with the settings `given` has changed. An integer that the run changes is a counter
  /// or a key, and not a setting.
  ///
  /// A program that `retries` after an error may pass entries that it has trained past the checkpoint, which shows in a
  /// counter that differs. The rest of their state then differs too, though no setting has changed. In that case this
  /// compares only the floats that stayed constant during the run. It skips those that started at 0, since a sum that
  /// is reset looks like a constant 0.
  std::vector<Change> changes_in(const RunSettings& given, bool retries) const {
    std::vector<Change> changes;
    for (const auto& [name, value] : given.declared) {
      if (const auto old = declared.find(name); old != declared.end() && old->second != value)
        changes.push_back({name, old->second, value});
    }
    std::vector<Change> different;
    for (const auto& [path, value] : given.initial) {
      if (const auto old = initial.find(path);
          old != initial.end() && old->second != value && current.at(path) != value)
        different.push_back({path, old->second, value});
    }
    const auto is_constant = [&](const Change& scalar) { return current.at(scalar.name) == scalar.before; };
    const auto is_counter = [&](const Change& scalar) { return !is_constant(scalar) && !is_float_text(scalar.before); };
    const bool is_trained_further = retries && std::ranges::any_of(different, is_counter);
    for (const Change& scalar : different) {
      const bool is_fixed_float = is_constant(scalar) && is_float_text(scalar.before) && scalar.before != "0.0";
      if (is_trained_further ? is_fixed_float : !is_counter(scalar)) changes.push_back(scalar);
    }
    return changes;
  }
};

}  // namespace detail

namespace train {

/// What `fixed` returns.
struct Fixed {
  detail::NamedTexts values;
};

/// Among the entries of `fit`, a value that the run depends on and that checkpoints do not hold: a number, a string, or
/// a tree of those and of tensors. The run resumes only with the same.
template <class Tree>
Fixed fixed(std::string_view name, const Tree& tree) {
  Fixed named;
  for_each_leaf_with_path(
      [&](std::string_view path, const auto& leaf) {
        named.values[detail::join_path(name, path)] = detail::text_of_setting(leaf);
      },
      tree);
  // A container may have any number of leaves. They get one checksum under one name, so that an added or removed leaf
  // shows as a change too.
  if constexpr (detail::has_part<detail::IsOpenEnded, Tree>()) {
    std::string all;
    for (const auto& [path, value] : named.values) all += detail::text(path, "=", value, ",");
    named.values = {{std::string(name), detail::text_of_checksum("values", all)}};
  }
  return named;
}

}  // namespace train
}  // namespace weft
