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
  [[gnu::noinline]] BoundInputs(std::span<const Input> inputs, const InputWord* words, const Memory& memory,
                                void** bindings) {
    for (const Input& input : inputs) {
      const Memory& own = input.buffer != nullptr ? input.buffer->memory() : host_memory;
      if (!input.is_number && &own != &memory) {
        fail("an expression is being evaluated on ", memory.name(), ", but one of its tensors is on ", own.name(),
             ". Move it with to(device, tensor), or use eval(backend, expression)");
      }
      exposed_ = exposed_ || (input.buffer != nullptr && input.buffer->exposed());
      void* const address = input.buffer != nullptr ? input.buffer->data() : const_cast<InputWord*>(words);
      *bindings++ = &own == &memory ? address : copy_number(words, &input - inputs.data(), std::ssize(inputs), memory);
      words += input.words;
    }
  }

  bool exposed() const { return exposed_; }

 private:
  void* copy_number(const InputWord* number, Index position, Index count, const Memory& memory) {
    constexpr Index pitch = 16;  // As every tensor on a device is aligned.
    char* const address = numbers_.reserve(count * pitch, memory) + position * pitch;
    memory.enqueue_copy(address, number, sizeof *number);
    return address;
  }

  Workspace numbers_;
  bool exposed_ = false;
};

/// Evaluates into a new buffer, so the result may be assigned to one of the inputs.
template <class Program, class B>
[[gnu::noinline]] Buffer* evaluate(B&& backend, HeldInputs held, std::size_t bytes) {
  void* bindings[Program::inputs + 1];
  Buffer* locked[Program::inputs + 1];
  const ReadLock lock({held.inputs, Program::inputs}, locked);
  const BoundInputs bound({held.inputs, Program::inputs}, held.words, backend.memory(), bindings);
  const Buffer::Reference result(Buffer::allocate(bytes, backend.memory()));
  bindings[Program::inputs] = result.buffer->data();
  backend.template execute<Eager<Program, target_of<std::remove_reference_t<B>>>>(bindings);
  if (bound.exposed()) backend.memory().synchronize();
  return result.buffer->retain();
}

/// A larger one may be worth sharing among threads.
constexpr bool is_one_small_kernel(const auto& plan) {
  const Domain& domain = plan.kernels[0].domain;
  return plan.sizes.launches == 1 && plan.main.workspace_bytes == 0 && is_fused(plan.kernels[0].kind) &&
         domain.outer * domain.length * domain.inner <= 4096;
}

/// Evaluates an expression that holds copies of all its inputs into a tensor's buffer, with no executor and no
/// allocation. Returns false, having done nothing, unless it is one small kernel and the buffer is the tensor's alone.
template <class Program>
WEFT_HOST_INLINE bool try_evaluate_into(Buffer* const& target, HeldInputs held) {
  using Planned = Eager<Program, Target::cpu>;
  if constexpr (Program::is_small && is_one_small_kernel(plan_of<Planned>)) {
    Buffer* const buffer = Buffer::load(target);
    if (buffer == nullptr || !buffer->is_private_on_host() || shares_any<Program>(held.inputs) ||
        Watcher::is_watching())
      return false;
    void* bindings[Program::inputs + 1];
    void** next = bindings;
    Program::locate(held.words, next);
    bindings[Program::inputs] = buffer->data();
    serial::launch(cpu::VectorMachine{}, typename RunOf<Planned, 0>::Type{}, bindings, nullptr);
    return true;
  } else {
    return false;
  }
}

}  // namespace weft::detail
