// A dataset whose examples are put together from one column for each member.
#pragma once

#include <cstddef>
#include <iterator>
#include <string>
#include <tuple>
#include <utility>

#include "weft/data/dataset_reader.hpp"

namespace weft {

/// What `zip_columns` returns. Each `Column` is a reference, unless it was given a temporary to keep.
template <class Example, class... Column>
class Columns {
  static_assert(sizeof...(Column) == detail::child_count<Example>(),
                "weft: give one column for each member of the example, in their order");

 public:
  static constexpr bool concurrent_reads = (ConcurrentlyReadable<Column> && ...);

  explicit Columns(Column&&... given) : columns_(std::forward<Column>(given)...) { check(Members{}); }

  Index size() const { return std::ssize(std::get<0>(columns_)); }

  Example operator[](Index row) const {
    if (row < 0 || row >= size()) detail::fail("example ", row, " is out of range for columns of ", size(), " rows");
    return example(row, Members{});
  }

 private:
  using Members = std::index_sequence_for<Column...>;

  template <std::size_t... I>
  Example example(Index row, std::index_sequence<I...> /*members*/) const {
    return {std::as_const(std::get<I>(columns_))[row]...};
  }

  template <std::size_t... I>
  void check(std::index_sequence<I...> /*members*/) const {
    if (((std::ssize(std::get<I>(columns_)) == size()) && ...)) return;
    detail::fail("columns must have the same number of rows, but ", (describe<I>() + ...));
  }

  template <std::size_t I>
  std::string describe() const {
    const auto& column = std::get<I>(columns_);
    std::string words = detail::text(I == 0 ? "" : ", ", detail::member_name<I, Example>, " has ", std::ssize(column));
    if constexpr (requires { column.path().string(); }) words += " in " + column.path().string();
    return words;
  }

  std::tuple<Column...> columns_;
};

/// The dataset of `Example{first[i], second[i], ...}`, from vectors, `MappedRows` or other datasets of equal size.
template <class Example, ExampleSet... Column>
Columns<Example, Column...> zip_columns(Column&&... given) {
  return Columns<Example, Column...>(std::forward<Column>(given)...);
}

}  // namespace weft
