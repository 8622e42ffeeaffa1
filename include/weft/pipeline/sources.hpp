// What a pipeline starts from: files, a dataset, or a source for each shard.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/data/dataset_reader.hpp"
#include "weft/pipeline/pipeline.hpp"

namespace weft {
namespace detail {

template <class Source>
using ExampleOf = std::remove_cvref_t<decltype(*std::declval<Source&>().next())>;

/// The records of `open()` that are in `share`. An error is a record too, and the source is then asked for the next.
template <class Open>
auto records_of(const Open& open, const PartShare& share, int shards, const Namer& name_of) {
  using Source = decltype(open());
  using T = ExampleOf<Source>;
  const std::shared_ptr<Source> source(new Source(open()));  // NOLINT(modernize-make-shared): it may be immovable
  return ItemStream<T>([source, share, shards, name_of, record = Index{0}]() mutable -> std::optional<Item<T>> {
    while (true) {
      Item<T> item{{}, {share.part, record++}};
      try {
        const auto example = source->next();
        if (!example) return std::nullopt;
        item.make = giving<T>(*example);  // A copy, since it may be a view of memory that the source uses again.
      } catch (const Unskippable& error) {
        fail(name_of(item.origin), ": ", cause_of(error));
      } catch (const Error&) {
        item.make = throwing<T>(std::current_exception());
      }
      if (share.has(item.origin.record, shards)) return item;
    }
  });
}

}  // namespace detail

/// The records of `files`, where `open(path)` gives the `ExampleSource` of one. Each shard gets an equal share of the
/// files, even if they are fewer than the shards, and takes records from `at_once` of its own in turn. With a key it
/// reads them in a random order.
template <class Open>
auto interleave(std::vector<std::filesystem::path> files, Open open, int at_once = 16) {
  using Source = std::invoke_result_t<const Open&, const std::filesystem::path&>;
  static_assert(ExampleSource<Source>, "weft: interleave takes a function that opens a path as a source with next()");
  if (files.empty()) detail::fail("there are no files to read");
  if (at_once < 1) detail::fail("a pipeline cannot read from ", at_once, " files at once");
  // The folder may be mounted elsewhere in another process or on another day.
  std::string identity = detail::text(at_once);
  for (std::error_code ignored; const auto& file : files)
    detail::append(identity, "/", file.filename().native(), "/", file_size(file, ignored));
  const auto paths = std::make_shared<const std::vector<std::filesystem::path>>(std::move(files));
  const auto name_of = [paths](const detail::Origin& origin) {
    return detail::text("record ", origin.record, " of ", (*paths)[origin.part].string());
  };
  return Pipeline<detail::ExampleOf<Source>>(
      [paths, name_of, open = std::move(open)](const detail::Reading& reading, const detail::PartShare& share) {
        return detail::records_of([&] { return open((*paths)[share.part]); }, share, reading.shards, name_of);
      },
      {{name_of}, detail::fingerprint_of(identity), detail::Parts{std::ssize(*paths), true, at_once}});
}

/// The examples of a dataset, which it keeps, dealt to the shards in turn. With a key each shard's come in a random
/// order. Errors call an example `examples.name_of(index)`, if there is such a member.
template <ExampleSet Examples>
auto pipeline_of(Examples examples) {
  using T = std::remove_cvref_t<decltype(std::as_const(examples)[Index{0}])>;
  const auto set = std::make_shared<const Examples>(std::move(examples));
  const auto name_of = [set](const detail::Origin& origin) -> std::string {
    if constexpr (requires { set->name_of(origin.part); }) return set->name_of(origin.part);
    return detail::text("example ", origin.part);
  };
  const auto open = [set](const detail::Reading& /*reading*/, const detail::PartShare& share) {
    const auto read = [set, index = share.part]() -> T {
      const auto lock = detail::lock_for_reading<Examples>();
      const T& example = (*set)[index];
      return example;  // Likewise a copy.
    };
    return [read, index = share.part, is_due = true]() mutable {
      return std::exchange(is_due, false) ? std::optional(detail::Item<T>{read, {index, 0}}) : std::nullopt;
    };
  };
  const Index size = detail::example_count(*set);
  return Pipeline<T>(open, {{name_of}, detail::fingerprint_of(size), detail::Parts{size, false}});
}

/// The examples of a function of `(shard, shards)` that opens a source.
template <ShardedSource Open>
  requires(!ExampleSet<Open>)
auto pipeline_of(Open open) {
  const auto name_of = [](const detail::Origin& origin) {
    return detail::text("example ", origin.record, " of shard ", origin.part);
  };
  const auto open_shard = [name_of, open = std::move(open), opening = std::make_shared<std::mutex>()](
                              const detail::Reading& reading, const detail::PartShare& share) {
    const std::scoped_lock lock(*opening);
    return detail::records_of([&] { return open(reading.shard, reading.shards); }, share, reading.shards, name_of);
  };
  return Pipeline<detail::ExampleOf<std::invoke_result_t<const Open&, int, int>>>(open_shard, {{name_of}});
}

/// The examples of one stream, which `open()` starts anew for each shard. Each reads it all, and keeps only its share.
template <class Open>
  requires ExampleSource<std::invoke_result_t<const Open&>>
auto pipeline_of(Open open) {
  const auto name_of = [](const detail::Origin& origin) { return detail::text("example ", origin.record); };
  const auto open_share = [name_of, open = std::move(open)](const detail::Reading& reading,
                                                            const detail::PartShare& share) {
    return detail::records_of(open, share, reading.shards, name_of);
  };
  return Pipeline<detail::ExampleOf<std::invoke_result_t<const Open&>>>(open_share,
                                                                        {{name_of}, 0, detail::Parts{1, true}});
}

}  // namespace weft
