// Evaluation at run time: an expression is a small program whose arguments are its tensors and numbers.
#pragma once

#include <span>

#include "weft/backend/cpu/cpu.hpp"
#include "weft/tensor/expression.hpp"

namespace weft::detail {

template <class Program, Target Device>
struct Eager {
  static constexpr Target target = Device;
  static constexpr const Outline* outline = &OutlineOfAll<>::value;
  static constexpr int scale = Program::nodes + 3;

  static constexpr Traced trace() {
    Traced traced{Graph(scale), {.arguments = Program::inputs}, 1};
    traced.signature.outputs.push(Output{Program::lower(traced.graph, 0).id, Program::inputs});
    return traced;
  }
};

/// Keeps other threads from writing the pinned tensors that an expression reads, while it is evaluated.
class ReadLock {
 public:
  /// `held` has room for every input.
  [[gnu::noinline]] ReadLock(std::span<const Input> inputs, Buffer** held) : first_(held), last_(held) {
    for (const Input& input : inputs) {
      if (input.buffer != nullptr && input.buffer->begin_reading()) *last_++ = input.buffer;
    }
  }
  ReadLock(const ReadLock&) = delete;
  ReadLock& operator=(const ReadLock&) = delete;
  [[gnu::noinline]] ~ReadLock() {
    while (last_ != first_) (*--last_)->end_reading();
  }

 private:
  Buffer** first_;
  Buffer** last_;
};

/// The addresses of an expression's inputs in one back end's memory. Its numbers are copied there if need be.
class BoundInputs {
 public:
  [[gnu::noinline]] BoundInputs(std::span<const Input> inputs, const Memory& memory, void** bindings) {
    for (const Input& input : inputs) {
      if (input.buffer != nullptr && &input.buffer->memory() != &memory) {
        fail("an expression is being evaluated on ", memory.name(), ", but one of its tensors is on ",
             input.buffer->memory().name(), ". Move it with to(device, tensor), or use eval(backend, expression)");
      }
      exposed_ = exposed_ || (input.buffer != nullptr && input.buffer->exposed());
      *bindings++ =
          input.buffer != nullptr || &memory == &host_memory ? input.address() : copy_number(input, inputs, memory);
    }
  }

  bool exposed() const { return exposed_; }

 private:
  void* copy_number(const Input& input, std::span<const Input> inputs, const Memory& memory) {
    constexpr Index pitch = 16;  // As every tensor on a device is aligned.
    char* const address = numbers_.reserve(std::ssize(inputs) * pitch, memory) + (&input - inputs.data()) * pitch;
    memory.enqueue_copy(address, input.number, sizeof input.number);
    return address;
  }

  Workspace numbers_;
  bool exposed_ = false;
};

/// Evaluates into a new buffer, so the result may be assigned to one of the inputs.
template <class Program, class B>
[[gnu::noinline]] Buffer* evaluate(B&& backend, const Input* inputs, std::size_t bytes) {
  void* bindings[Program::inputs + 1];
  Buffer* locked[Program::inputs + 1];
  const ReadLock lock({inputs, Program::inputs}, locked);
  const BoundInputs bound({inputs, Program::inputs}, backend.memory(), bindings);
  const Buffer::Reference result(Buffer::allocate(bytes, backend.memory()));
  bindings[Program::inputs] = result.buffer->data();
  backend.template execute<Eager<Program, target_of<std::remove_reference_t<B>>>>(bindings);
  if (bound.exposed()) backend.memory().synchronize();
  return result.buffer->retain();
}

}  // namespace weft::detail
