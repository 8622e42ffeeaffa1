// `Pipeline`: a source of examples and the stages that follow it.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "weft/io/crc32c.hpp"
#include "weft/pipeline/cache.hpp"
#include "weft/pipeline/stages.hpp"
#include "weft/runtime/cores.hpp"

namespace weft {
namespace detail {

/// Checkpoints hold it, so it must be the same in every release and with every standard library.
template <class... Facts>
std::uint32_t fingerprint_of(const Facts&... facts) {
  const std::string all = text(text(facts, " ")...);
  return crc32c(std::as_bytes(std::span(all)));
}

/// All of a pipeline that does not depend on the type of its examples.
struct PipelineSetup {
  EvaluationSetup evaluation;
  std::uint32_t fingerprint = 0;
  /// Those of its source. With none, they have been merged into one stream for each shard.
  std::optional<Parts> parts = std::nullopt;
  int stages = 0;  ///< Gives each stage other random numbers.
  bool may_be_cached = true;
};

}  // namespace detail

/// A `ShardedSource` that `strategy.distribute` reads with the key of its option `shuffle`. What a shard gets depends
/// on that key and on the number of shards, and never on the threads. Each stage returns a new pipeline.
template <class T>
class Pipeline {
 public:
  /// Use `pipeline_of` or `interleave`.
  Pipeline(detail::PartOpener<T> open, detail::PipelineSetup setup)
      : open_(std::move(open)), setup_(std::move(setup)) {}

  /// The source of one shard. Its `next()` gives an `OrGap<T>`.
  detail::Evaluator<T> operator()(int shard, int shards, const std::optional<Key>& key = std::nullopt) const {
    if (shard < 0 || shard >= shards) detail::fail("there is no shard ", shard, " among ", shards);
    const detail::Reading reading{shard, shards, key ? std::optional(key->bits.item()) : std::nullopt};
    return {stream_of(reading), setup_.evaluation};
  }

  /// Differs if the names or sizes of the files do, or the size of the dataset, or the stages that change the order.
  std::uint32_t fingerprint() const { return setup_.fingerprint; }

  /// Gives `f(example)`, or `f(example, key)` with a key that is the example's own in each pass. Up to `threads` call
  /// it at once, and 0 means one for each core. Consecutive maps run together, on the threads of the last.
  template <class F>
  auto map(F f, int threads = 0) const {
    constexpr bool is_random = !std::invocable<const F&, T>;
    static_assert(!is_random || std::invocable<const F&, T, Key>,
                  "weft: map takes a function of an example, or of an example and a Key");
    using U = std::decay_t<typename std::conditional_t<is_random, std::invoke_result<const F&, T, Key>,
                                                       std::invoke_result<const F&, T>>::type>;
    if (threads < 0 || threads > 1024) detail::fail("a map takes from 0 to 1024 threads, not ", threads);
    detail::PipelineSetup setup = setup_;
    setup.evaluation.workers =
        std::make_shared<detail::SharedWorkers>(threads > 0 ? threads : detail::available_cores());
    setup.may_be_cached = setup.may_be_cached && !is_random;

    const auto wrap = [shared = std::make_shared<const F>(std::move(f)), stage = ++setup.stages](
                          detail::Item<T> item, [[maybe_unused]] const detail::Reading& reading) {
      detail::Item<U> mapped{{}, item.origin, item.repetition};
      if constexpr (is_random) {
        const std::uint64_t bits = reading.draw(stage, item.repetition, item.origin.part, item.origin.record);
        mapped.make = [shared, make = std::move(item.make), bits] { return (*shared)(make(), Key{bits}); };
      } else {
        mapped.make = [shared, make = std::move(item.make)] { return (*shared)(make()); };
      }
      return mapped;
    };
    const auto open = [source = open_, wrap](const detail::Reading& reading, const detail::PartShare& share) {
      return [items = source(reading, share), wrap, reading] {
        std::optional<detail::Item<T>> item = items();
        return item ? std::optional(wrap(std::move(*item), reading)) : std::nullopt;
      };
    };
    return Pipeline<U>(open, std::move(setup));
  }

  /// Keeps up to `bytes` of examples in this process, for later passes. It changes no result.
  Pipeline cache(Index bytes) const {
    if (bytes < 0) detail::fail("a cache cannot have ", bytes, " bytes");
    if (!setup_.may_be_cached)
      detail::fail("a cache must come before any shuffle, filter, repeat, or map that takes a key");
    if (bytes == 0) return *this;
    return {std::bind_front(&detail::PartCache<T>::open, std::make_shared<detail::PartCache<T>>(bytes), open_), setup_};
  }

  /// Each shard holds `size` examples, and gives one of them at random.
  Pipeline shuffle(Index size) const {
    if (size < 1) detail::fail("a shuffle buffer cannot hold ", size, " examples");
    return then(detail::text("shuffle ", size), [*this, size](const detail::Reading& reading) {
      return detail::shuffled(stream_of(reading), size, reading.draw(setup_.stages + 1, reading.shard));
    });
  }

  /// Keeps the examples for which `keeps` is true. The maps before it then run even for those that a resumed pass
  /// skips.
  Pipeline filter(std::function<bool(const T&)> keeps) const {
    Pipeline kept = then("filter", [*this, keeps = std::move(keeps)](const detail::Reading& reading) {
      return detail::filtered(stream_of(reading), setup_.evaluation, keeps);
    });
    kept.setup_.evaluation.workers = nullptr;
    return kept;
  }

  /// Makes one pass of `count`, each of which is shuffled and augmented anew.
  Pipeline repeat(Index count) const {
    if (count < 1) detail::fail("a pipeline cannot be repeated ", count, " times");
    return then(detail::text("repeat ", count), [*this, count](const detail::Reading& first) {
      return detail::repeated<T>(std::bind_front(&Pipeline::stream_of, *this), count, first);
    });
  }

  /// Counts bad records in `skipped`, which would otherwise be errors. It holds for the whole pipeline, except for what
  /// an earlier filter reads.
  Pipeline skip_errors(const SkippedRecords& skipped) const {
    Pipeline lenient = *this;
    lenient.setup_.evaluation.skipped = skipped;
    return lenient;
  }

 private:
  detail::ItemStream<T> stream_of(const detail::Reading& reading) const {
    if (setup_.parts) return detail::Interleaved<T>(open_, *setup_.parts, reading);
    return open_(reading, {reading.shard, 0, reading.shards});
  }

  /// A stage that works on a shard's whole stream.
  Pipeline then(const std::string& name, std::function<detail::ItemStream<T>(const detail::Reading&)> stage) const {
    return {[stage = std::move(stage)](const detail::Reading& reading, const detail::PartShare& /*share*/) {
              return stage(reading);
            },
            {.evaluation = setup_.evaluation,
             .fingerprint = detail::fingerprint_of(setup_.fingerprint, name),
             .stages = setup_.stages + 1,
             .may_be_cached = false}};
  }

  detail::PartOpener<T> open_;
  detail::PipelineSetup setup_;
};

}  // namespace weft
