// One call of a collective, as plain data.
#pragma once

#include <span>
#include <string>

#include "weft/comm/topology.hpp"
#include "weft/core/element.hpp"
#include "weft/core/error.hpp"
#include "weft/core/operation.hpp"
#include "weft/core/reduction.hpp"

namespace weft {

/// One array of a collective. `count` is the elements in one block, and has no limit. `input` and `output` do not
/// overlap, except that they may be the same where the operation `works_in_place`.
struct Segment {
  const void* input;
  void* output;
  Index count;
  DType type;

  Index block_bytes() const { return count * size_of(type); }
};

/// An operation on each segment, within each group of replicas that differ only along `axes`.
struct Collective {
  static constexpr int everyone = -1;

  std::span<const Segment> segments;
  Reduction reduction = Reduction::sum;
  MeshAxes axes = 0;
  Operation operation = Operation::all_reduce;
  /// For a broadcast, the member that sends and the one that receives. Only the root's input is read, and a receiver
  /// with no use for a segment may give a null output.
  int root = 0;
  int receiver = everyone;
  Route route = {};
  /// The call that this one is a step of, if any. Messages describe that one, which is the one that the user made.
  const Collective* whole = nullptr;

  /// Whether two replicas asked for the same thing.
  bool matches(const Collective& other) const {
    if (operation != other.operation || reduction != other.reduction || axes != other.axes) return false;
    if (root != other.root || receiver != other.receiver || route != other.route) return false;
    if (segments.size() != other.segments.size()) return false;
    for (std::size_t i = 0; i < segments.size(); ++i) {
      if (segments[i].count != other.segments[i].count || segments[i].type != other.segments[i].type) return false;
    }
    return true;
  }

  /// Whether its group has every member that it names.
  bool fits(const Topology& topology) const {
    if (operation != Operation::broadcast && operation != Operation::permute) return true;
    const int members = topology.group_size(axes);
    return root >= 0 && root < members && receiver >= everyone && receiver < members && route.fits(members);
  }

  /// Throws unless it `fits`.
  void validate(const Topology& topology) const {
    if (!fits(topology)) detail::fail(describe(), " does not fit a group of ", topology.group_size(axes), " replicas");
  }

  [[gnu::cold, gnu::noinline]] std::string describe() const {
    using detail::append;
    const Collective* call = this;
    while (call->whole != nullptr) call = call->whole;
    std::string words = detail::text(name_of(call->operation), "(");
    call->append_details(words);
    append(words, ") over mesh axes {");
    for (int axis = 0; call->axes >> axis != 0; ++axis) {
      if (detail::contains(call->axes, axis)) append(words, words.back() == '{' ? "" : ", ", axis);
    }
    append(words, "}");
    return words;
  }

 private:
  [[gnu::cold]] void append_details(std::string& words) const {
    using detail::append;
    if (reduces(operation)) append(words, name_of(reduction));
    if (operation == Operation::broadcast) append(words, "root ", root);
    if (operation == Operation::broadcast && receiver != everyone) append(words, " to ", receiver);
    if (operation == Operation::permute) append(words, route.describe());
    for (const Segment& segment : segments) {
      append(words, words.back() == '(' ? "" : ", ", name_of(segment.type), "[", segment.count, "]");
    }
  }
};

}  // namespace weft
