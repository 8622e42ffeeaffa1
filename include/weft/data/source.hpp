// Sources: examples that come one after another, and whose number is known only when they end.
#pragma once

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/core/error.hpp"
#include "weft/core/shape.hpp"

namespace weft {

/// `next()` gives an optional example, and is not called again once that is empty. One thread calls it at a time.
/// To resume without reading, a source may have `skip(count)`, which returns how many examples there were to skip.
template <class T>
concept ExampleSource = requires(T& source) {
  static_cast<bool>(source.next());
  *source.next();
};

/// A function of `(shard, shards)` that opens the source of one shard. One thread calls it at a time. The sources
/// that it returns are independent, so different threads read them at once.
template <class T>
concept ShardedSource = requires(const std::remove_reference_t<T>& open) {
  { open(0, 1) } -> ExampleSource;
};

/// What the source of a shard may give in place of a plain example. A gap still takes a row of its batch, which is
/// marked as spare. So the examples after it keep their places, and a resumed pass need not know where the gaps were.
template <class Example>
struct OrGap {
  std::optional<Example> example = std::nullopt;
};

namespace detail {

/// A source, and whether it has ended. `S` is a reference, unless it is a source to keep.
template <class S>
class Cursor {
 public:
  using Example = std::remove_cvref_t<decltype(*std::declval<S&>().next())>;

  explicit Cursor(S&& source) : source_(std::forward<S>(source)) {}
  template <class Open, class... Arguments>
  Cursor(std::in_place_t /*tag*/, const Open& open, const Arguments&... arguments) : source_(open(arguments...)) {}

  /// Calls `use` with the number and the value of up to `count` examples, and returns how many there were.
  template <class Use>
  Index take(Index count, const Use& use) {
    Index taken = 0;
    while (taken < count && !ended_) {
      const auto example = source_.next();
      ended_ = !example;
      if (example) use(taken++, *example);
    }
    return taken;
  }

  Index skip(Index count) {
    if constexpr (requires { source_.skip(count); }) {
      static_assert(std::integral<decltype(source_.skip(count))>,
                    "weft: a source's skip(count) must return how many examples it skipped");
      const Index skipped = count == 0 ? 0 : static_cast<Index>(source_.skip(count));
      ended_ = skipped < count;
      return skipped;
    } else {
      return take(count, [](Index /*number*/, const Example& /*example*/) {});
    }
  }

 private:
  S source_;
  bool ended_ = false;
};

}  // namespace detail
}  // namespace weft
