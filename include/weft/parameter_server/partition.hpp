// Which bytes of a model each server holds, and how they go between leaves and messages.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/shape.hpp"
#include "weft/runtime/buffer.hpp"

namespace weft::detail::ps {

/// One step of an optimizer on a stretch of one leaf.
struct Update {
  int leaf;    ///< Its number in the model.
  int leaves;  ///< How many the model has.
  Index bytes;
  std::span<char* const> planes;  ///< The weights, and then each of the optimizer's trees that has their shape.
  const char* gradients;
  const char* settings;  ///< The bytes of `Buffers::settings` before the step.
  char* next_settings;   ///< Where to write them as they are after it.
  double learning_rate;  ///< Negative for the one in `settings`.
};

/// Applies an optimizer to a leaf of one element type.
using Rule = void (*)(const Update&);

struct LeafInfo {
  Index bytes;
  Rule rule;  ///< Null unless it is a parameter.
};

/// The storage of a model and its optimizer, wherever that is.
struct Buffers {
  /// A plane has an entry for each leaf of the model: first the weights, and then each of the optimizer's trees, such
  /// as a moment. Of those, only the entries of parameters are used.
  std::vector<std::vector<Buffer*>> planes;
  /// The optimizer's other leaves, of which every server has a copy: its settings, and then its flags.
  std::vector<Buffer*> settings;
};

/// Lays the leaves end to end and cuts them into equal shares. Every plane is cut alike, but the optimizer's leave out
/// what is not a parameter.
class Partition {
 public:
  struct Piece {
    int leaf;
    Index offset;
    Index bytes;
  };

  Partition(std::vector<LeafInfo> leaves, int planes, int servers)
      : leaves_(std::move(leaves)), planes_(planes), pieces_(servers), bytes_(servers), parameter_bytes_(servers) {
    Index total = 0;
    for (const LeafInfo& leaf : leaves_) total += leaf.bytes;
    Index start = 0;
    for (int leaf = 0; leaf < std::ssize(leaves_); start += leaves_[leaf++].bytes) {
      const auto cut = [&](int server) {
        const Index offset = std::max<Index>(total * server / servers - start, 0);
        return std::min(round_up(offset, widest_element), leaves_[leaf].bytes);
      };
      for (int server = 0; server < servers; ++server) {
        const Index bytes = cut(server + 1) - cut(server);
        if (bytes == 0) continue;
        pieces_[server].push_back({leaf, cut(server), bytes});
        bytes_[server] += bytes;
        if (leaves_[leaf].rule == nullptr) continue;
        parameter_bytes_[server] += bytes;
        settings_server_ = server;
      }
    }
  }

  std::span<const LeafInfo> leaves() const { return leaves_; }
  int planes() const { return planes_; }
  std::span<const Piece> pieces(int server) const { return pieces_.at(server); }
  /// The size of a server's share of the weights.
  Index bytes(int server) const { return bytes_.at(server); }
  /// Where one of the optimizer's planes starts in a server's state. The settings follow the last.
  Index plane_offset(int server, int plane) const { return bytes(server) + (plane - 1) * parameter_bytes_[server]; }

  void append_share(int server, std::span<Buffer* const> leaves, std::string& to, int plane = 0) const {
    for (const auto& [leaf, offset, bytes] : pieces_[server]) {
      if (is_in(plane, leaf)) append(*leaves[leaf], offset, bytes, to);
    }
  }

  /// Copies a server's share from the start of `from` into the `leaves`, and returns the rest of `from`.
  std::string_view take_share(int server, std::span<Buffer* const> leaves, std::string_view from, int plane = 0) const {
    for (const auto& [leaf, offset, bytes] : pieces_[server]) {
      if (is_in(plane, leaf)) take(*leaves[leaf], offset, bytes, from);
    }
    return from;
  }

  /// All that a server holds: its share of each plane, and then the settings.
  std::string state_for(int server, const Buffers& from) const {
    std::string state;
    for (int plane = 0; plane < planes_; ++plane) append_share(server, from.planes[plane], state, plane);
    for (const Buffer* setting : from.settings) append(*setting, 0, static_cast<Index>(setting->bytes()), state);
    return state;
  }

  void take_state(int server, const Buffers& to, std::string_view state) const {
    for (int plane = 0; plane < planes_; ++plane) state = take_share(server, to.planes[plane], state, plane);
    if (server != settings_server_) return;
    for (Buffer* setting : to.settings) take(*setting, 0, static_cast<Index>(setting->bytes()), state);
  }

 private:
  static constexpr Index widest_element = 8;

  bool is_in(int plane, int leaf) const { return plane == 0 || leaves_[leaf].rule != nullptr; }

  static void append(const Buffer& leaf, Index offset, Index bytes, std::string& to) {
    const char* const from = static_cast<const char*>(leaf.data()) + offset;
    if (&leaf.memory() == &host_memory) {
      to.append(from, bytes);
    } else {
      to.resize(to.size() + bytes);
      leaf.memory().copy(to.data() + to.size() - bytes, from, bytes);
    }
  }

  static void take(Buffer& leaf, Index offset, Index bytes, std::string_view& from) {
    leaf.memory().copy(static_cast<char*>(leaf.data()) + offset, from.data(), bytes);
    from.remove_prefix(bytes);
  }

  std::vector<LeafInfo> leaves_;
  int planes_;
  std::vector<std::vector<Piece>> pieces_;
  std::vector<Index> bytes_;
  std::vector<Index> parameter_bytes_;
  /// Whose settings are read back. It holds a parameter: a server with none never runs the optimizer, so its step count
  /// stays behind.
  int settings_server_ = 0;
};

}  // namespace weft::detail::ps
