// The memory plan: where each value lives, from the launch that writes it to the last that reads it.
//
// An argument is updated in place only after the last launch that can fail, and after the last read of its old value.
// Otherwise its new value waits in the workspace, and is copied when that is safe. So a step that throws changes
// nothing.
#pragma once

#include "weft/plan/arena.hpp"
#include "weft/plan/emitter.hpp"
#include "weft/plan/shard_buffers.hpp"

namespace weft::detail {

/// Appends the emitter's launches to the plan, with their places and with any copies that they need.
class MemoryPlanner {
 public:
  /// It makes a serial routine if it may, and no launch is more work than `serial_limit`.
  constexpr MemoryPlanner(const Dataflow& flow, Emitter& emitter, Plan& plan, Index serial_limit)
      : routine{plan.launches.size(), 0, 0, {}, flow.signature.may_be_serial && are_tiny(emitter.drafts, serial_limit)},
        serial_limit_(serial_limit),
        signature_(flow.signature),
        emitter_(emitter),
        plan_(plan),
        values_(flow.values.begin()),
        accesses_(emitter.accesses.begin()),
        arena_(routine.is_serial ? packed_alignment : Arena::cache_line),
        lives_(flow.values.size()),
        occupants_(count_bindings(flow.signature), -1),
        shard_buffers_(occupants_.size()) {
    find_last_reads();
    find_homes();
    plan.launches.reserve(plan.launches.size() + emitter.drafts.size());
    plan.places.reserve(plan.places.size() + emitter.accesses.size());
    for (int launch = 0; launch < emitter.drafts.size(); ++launch) place(launch);
    for (const int value : postponed_) copy_to_destination(value);
    routine.launch_count = plan.launches.size() - routine.first_launch;
    routine.workspace_bytes = arena_.size();
    routine.shard_buffers = shard_buffers_.count();
    routine.is_serial = routine.is_serial && occupants_.size() < max_slots;
  }

  Routine routine;

 private:
  static constexpr int forever = 1 << 30;
  static constexpr Index packed_alignment = 16;
  /// The build time of a serial kernel grows with its launches, since equal ones share no code.
  static constexpr int most_serial_launches = 256;

  static constexpr bool are_tiny(const List<Draft>& drafts, Index limit) {
    for (const Draft& draft : drafts) {
      if (draft.serial_work == 0 || draft.serial_work > limit) return false;
    }
    return drafts.size() > 0 && drafts.size() <= most_serial_launches;
  }

  struct Life {
    int binding = workspace_binding;
    Index offset = 0;
    int last_read = -1;
    int last_pass = 0;          ///< Within that launch.
    int home = -1;              ///< Its destination, or that of a value which is computed from it in place.
    bool holds_memory = false;  ///< Whether it has a part of the workspace, or a shard buffer, to release.
  };

  static constexpr int count_bindings(const Signature& signature) {
    int count = signature.arguments;
    for (const Output& output : signature.outputs) count = output.binding < count ? count : output.binding + 1;
    return count;
  }

  constexpr void find_last_reads() {
    for (int launch = 0; launch < emitter_.drafts.size(); ++launch) {
      const Draft& draft = emitter_.drafts[launch];
      note_risks(draft.risks, launch);
      for (int i = draft.first_access; i < draft.end_access; ++i) {
        const Access& access = accesses_[i];
        if (!access.written) note_read(access.value, launch, access.pass);
        if (access.in_place) note_read(access.source, launch, 0);
        if (access.written) lives_[access.value].home = values_[access.value].destination;
      }
    }
  }

  /// A body's caller protects the program's arguments from the failures in it.
  constexpr void note_risks(const Risks& risks, int launch) {
    if (risks.can_fail && !signature_.is_body) last_fallible_ = launch;
    routine.risks = {routine.risks.can_fail || risks.can_fail, routine.risks.fails_alone || risks.fails_alone,
                     routine.risks.is_foreign || risks.is_foreign, routine.risks.needs_host || risks.needs_host};
  }

  /// A launch that reads one value in several slots may not overwrite it.
  constexpr void note_read(int value, int launch, int pass) {
    Life& life = lives_[value];
    life.last_pass = life.last_read == launch ? Access::out_of_step + 1 : pass;
    life.last_read = launch;
    if (values_[value].kind != ValueKind::argument) return;
    life.binding = values_[value].entry;
    occupants_[life.binding] = value;
  }

  /// A series of changes in place starts where it is to end.
  constexpr void find_homes() {
    for (int i = emitter_.accesses.size() - 1; i >= 0; --i) {
      const Access& access = accesses_[i];
      if (!access.in_place || values_[access.source].kind == ValueKind::argument) continue;
      if (int& home = lives_[access.source].home; home < 0) home = lives_[access.value].home;
    }
  }

  constexpr void place(int launch) {
    const Draft& draft = emitter_.drafts[launch];
    const int waiting = postponed_.size();
    for (int i = draft.first_access; i < draft.end_access; ++i) {
      if (accesses_[i].written) house(accesses_[i], launch);
    }
    const Kernel& kernel = plan_.kernels[draft.kernel];
    const bool scatters = kernel.kind == KernelKind::collective &&
                          unpack<CollectiveOp>(kernel.attributes).operation == Operation::reduce_scatter;
    if (hides_traffic(kernel.kind)) release_in_flight();
    Launch& made = plan_.launches[plan_.launches.push({draft.kernel, plan_.places.size()})];
    for (int i = draft.first_access; i < draft.end_access; ++i) {
      const Access& access = accesses_[i];
      const Life& life = lives_[access.value];
      const Value& value = values_[access.value];
      plan_.places.push({life.binding, life.offset, value.size, value.type, access.written, access.in_place,
                         access.stride, value.rows});
      if (access.written && updates_argument(life)) made.updates = true;
      if (life.holds_memory && life.last_read <= launch)
        scatters && !access.written ? void(in_flight_.push(access.value)) : release(access.value);
      if (access.in_place && lives_[access.source].holds_memory && lives_[access.source].last_read <= launch)
        release(access.source);
    }
    if (launch >= last_fallible_) copy_what_waited_for(launch, waiting);
  }

  /// The input of a reduce-scatter keeps its memory until the next layer has been given its own. Otherwise that layer
  /// would take it, and have to wait for the collective.
  constexpr void release_in_flight() {
    for (const int value : in_flight_) {
      if (lives_[value].holds_memory) release(value);
    }
    in_flight_.truncate(0);
  }

  constexpr bool updates_argument(const Life& life) const {
    return life.binding != workspace_binding && life.binding < signature_.arguments && !signature_.loops;
  }

  /// In a serial routine each address keeps one type, so that the compiler can give it a register.
  constexpr void release(int value) {
    if (shard_buffers_.has(lives_[value].binding)) {
      shard_buffers_.release(lives_[value].binding);
    } else if (!routine.is_serial) {
      arena_.release(lives_[value].offset, values_[value].bytes());
    }
    lives_[value].holds_memory = false;
  }

  /// Finds the place of the value that `write` writes.
  constexpr void house(const Access& write, int launch) {
    const Value& value = values_[write.value];
    Life& life = lives_[write.value];
    if (life.home >= 0 && may_write(life.home, write, launch)) {
      life.binding = life.home;
      occupants_[life.home] = write.value;
    } else if (const int donor = find_donor(write, launch); donor >= 0) {
      life.binding = lives_[donor].binding;
      life.offset = lives_[donor].offset;
      life.holds_memory = std::exchange(lives_[donor].holds_memory, false);
    } else if (value.shrinks() && !signature_.is_body) {
      life.binding = shard_buffers_.allocate(value);
      life.holds_memory = true;
    } else {
      life.offset = arena_.allocate(value.bytes());
      life.holds_memory = true;
    }
    if (value.destination >= 0 && life.holds_memory) {
      postponed_.push(write.value);
      life.last_read = forever;
    }
    if (!write.in_place) return;
    const Life& old = lives_[write.source];
    if (old.binding != life.binding || old.offset != life.offset) copy(write.source, life);
  }

  /// On a GPU, Weft's kernels do nothing to an argument once a check has failed. A user's kernel would.
  constexpr bool may_write(int binding, const Access& write, int launch) const {
    const bool unstoppable =
        routine.risks.fails_alone && emitter_.drafts[launch].risks.is_foreign && !signature_.is_body;
    if (binding < signature_.arguments && (launch <= last_fallible_ || unstoppable)) return false;
    if (occupants_[binding] < 0) return true;
    const Life& old = lives_[occupants_[binding]];
    if (old.last_read != launch) return old.last_read < launch;
    return old.last_pass <= write.pass &&
           (is_fused_at(launch) || (write.in_place && write.source == occupants_[binding]));
  }

  constexpr bool is_fused_at(int launch) const { return is_fused(plan_.kernels[emitter_.drafts[launch].kernel].kind); }

  /// An input in the workspace that this launch reads for the last time, and may write over.
  constexpr int find_donor(const Access& write, int launch) const {
    const auto is_free = [&](int input, int pass) {
      const Life& life = lives_[input];
      return life.holds_memory && life.last_read == launch && life.last_pass <= pass;
    };
    if (!is_fused_at(launch))
      return write.source >= 0 && is_free(write.source, Access::out_of_step) ? write.source : -1;
    const Value& value = values_[write.value];
    const Draft& draft = emitter_.drafts[launch];
    for (int i = draft.first_access; i < draft.end_access; ++i) {
      const int input = accesses_[i].value;
      if (routine.is_serial && values_[input].type != value.type) continue;
      if (values_[input].shrinks() != value.shrinks() || values_[input].rows != value.rows) continue;
      if (is_free(input, write.pass) && values_[input].size == value.size && values_[input].bytes() == value.bytes())
        return input;
    }
    return -1;
  }

  /// Adds a launch that copies `value` to where `target` lives.
  constexpr void copy(int value, const Life& target) {
    const Value& own = values_[value];
    routine.is_serial = routine.is_serial && own.size <= serial_limit_ && own.rows == 0;
    plan_.launches.push({emitter_.copy_kernel(own.bytes(), own.rows), plan_.places.size(), updates_argument(target)});
    plan_.places.push({lives_[value].binding, lives_[value].offset, own.size, own.type, false, false, 0, own.rows});
    plan_.places.push({target.binding, target.offset, own.size, own.type, true, false, 0, own.rows});
  }

  constexpr void copy_to_destination(int value) { copy(value, {values_[value].destination}); }

  /// Some results of a launch waited only because that launch still read their destinations. They move there now, so
  /// that a model's layers do not all wait together. Those of `postponed_` from `first` on are this launch's.
  constexpr void copy_what_waited_for(int launch, int first) {
    for (int i = postponed_.size() - 1; i >= first; --i) {
      const int value = postponed_[i];
      const int destination = values_[value].destination;
      if (occupants_[destination] >= 0 && lives_[occupants_[destination]].last_read > launch) continue;
      copy_to_destination(value);
      release(value);
      lives_[value] = {destination, 0, forever};
      occupants_[destination] = value;
      postponed_.erase(i);
    }
  }

  Index serial_limit_;
  const Signature& signature_;
  Emitter& emitter_;
  Plan& plan_;
  const Value* values_;
  const Access* accesses_;
  Arena arena_;
  List<Life> lives_;
  List<int> occupants_;  ///< For each binding, the value in it, if anything reads that.
  ShardBuffers shard_buffers_;
  List<int> postponed_;
  List<int> in_flight_;
  int last_fallible_ = -1;
};

}  // namespace weft::detail
