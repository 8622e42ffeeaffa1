// The stages that change the order of a stream, or its length.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "weft/pipeline/evaluation.hpp"

namespace weft::detail {

/// Keeps `size` items, and gives one of them at random.
template <class T>
ItemStream<T> shuffled(ItemStream<T> items, Index size, std::uint64_t key) {
  return [items = std::move(items), size, key, held = std::vector<Item<T>>(), turn = Index{0}]() mutable {
    while (items && std::ssize(held) < size) {
      std::optional<Item<T>> item = items();
      item ? held.push_back(std::move(*item)) : void(items = nullptr);
    }
    std::optional<Item<T>> chosen;
    if (held.empty()) return chosen;
    std::swap(held[fold_in_bits(key, turn++) % held.size()], held.back());
    chosen = std::move(held.back());
    held.pop_back();
    return chosen;
  };
}

/// Evaluates the items, and drops the bad ones too.
template <class T>
ItemStream<T> filtered(ItemStream<T> items, const EvaluationSetup& how, std::function<bool(const T&)> keeps) {
  return [source = std::make_shared<Evaluator<T>>(std::move(items), how), keeps = std::move(keeps)] {
    while (auto next = source->next_with_item()) {
      auto& [item, value] = *next;
      if (!value.example || !keeps(*value.example)) continue;
      item.make = giving(std::move(*value.example));
      return std::optional(std::move(item));
    }
    return std::optional<Item<T>>();
  };
}

/// Reads what `open` gives `count` times, each with a key of its own. A random filter may leave some empty, but after a
/// thousand in a row it takes the shard to have nothing.
template <class T>
ItemStream<T> repeated(std::function<ItemStream<T>(const Reading&)> open, Index count, const Reading& first) {
  return [open = std::move(open), count, first, items = ItemStream<T>(), round = Index{0}]() mutable {
    std::optional<Item<T>> item = items ? items() : std::nullopt;
    for (int empty = 0; !item && round < count && empty < 1000; ++empty) {
      Reading reading = first;
      if (first.key) reading.key = first.draw(-1, round);
      ++round;
      items = open(reading);
      item = items();
    }
    if (item) item->repetition = fold_in_bits(item->repetition, round);
    return item;
  };
}

}  // namespace weft::detail
