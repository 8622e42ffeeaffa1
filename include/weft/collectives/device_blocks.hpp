// A collective that changes shapes, on tensors in a GPU's memory and outside any compiled function.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "weft/comm/device_arrays.hpp"
#include "weft/runtime/buffer.hpp"

namespace weft::detail {

/// One tensor of the collective. Seen as `cut`, its input has a column for each block to send. Seen as `arriving`, what
/// it receives has a row for each block, and its output is the transpose.
struct DeviceBlocks {
  Segment segment;
  RunMatrix cut;
  RunMatrix arriving;
};

/// Performs `call` with a segment for each tensor. Blocks that are not already adjacent are transposed on the GPU. It
/// is a template only so that programs which do not call it need not compile it.
template <class = void>
void exchange_on_device(std::span<const DeviceBlocks> tensors, Communicator& link, Collective call, bool averages) {
  DeviceArrays& device = *link.device_arrays();
  // A GPU frees memory in the order of its stream, so these may be released with a transpose still queued.
  std::deque<Buffer::Reference> temporaries;
  const auto temporary = [&](const RunMatrix& matrix) {
    Buffer*& buffer = temporaries.emplace_back(nullptr).buffer;
    buffer = Buffer::allocate(static_cast<std::size_t>(matrix.bytes()), device.memory());
    return buffer->data();
  };
  std::vector<Segment> segments;
  for (const DeviceBlocks& tensor : tensors) {
    Segment& segment = segments.emplace_back(tensor.segment);
    if (!tensor.cut.is_flat()) {
      void* const blocks = temporary(tensor.cut);
      device.transpose(segment.input, blocks, tensor.cut);
      segment.input = blocks;
    }
    if (!tensor.arriving.is_flat()) segment.output = temporary(tensor.arriving);
  }
  call.segments = segments;
  averages ? device.perform_mean(call) : link.perform(call);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const DeviceBlocks& tensor = tensors[i];
    if (!tensor.arriving.is_flat()) device.transpose(segments[i].output, tensor.segment.output, tensor.arriving);
  }
}

}  // namespace weft::detail
