// Continues prompts with a causal language model, a batch of them on each replica at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "weft/comm/threads/transport.hpp"
#include "weft/nn/sampling.hpp"
#include "weft/strategy/strategy.hpp"
#include "weft/tensor/vmap.hpp"

namespace weft {
namespace models {

using Tokens = std::vector<std::int32_t>;

struct GenerateOptions {
  /// The most new tokens for each prompt. A sequence also ends when its cache is full.
  Index max_tokens = std::numeric_limits<Index>::max();
  Tokens stop = {};  ///< A sequence ends with the first of these.
  nn::Sampling sampling = {.temperature = 0.f};
  Key key = Key{0};
  /// Called with each new token as it is made, on the calling thread of every process.
  std::function<void(std::size_t prompt, std::int32_t token)> on_token = {};
};

}  // namespace models

namespace detail::generation {

/// What one replica's sequences are given in one step.
template <Index Batch, Index Length>
struct Feed {
  Tensor<std::int32_t, Batch, Length> tokens;
  Tensor<std::int32_t, Batch> counts;   ///< Of the real tokens.
  Tensor<std::int32_t, Batch> lengths;  ///< Before them.
  Tensor<std::int64_t, Batch> prompts;  ///< The number of each.
};

/// It returns no logits, so most of the last block is not computed either.
struct ReadPrompts {
  constexpr void operator()(const auto& model, auto& cache, const auto& feed) const {
    cache.lengths = feed.lengths;
    model.extend(cache, feed.tokens, feed.counts);
  }
};

/// A draw depends on its prompt's number and its position, and so not on the batch or the replicas.
struct NextTokens {
  template <Index Batch>
  constexpr auto operator()(const auto& model, auto& cache, const Feed<Batch, 1>& feed, const nn::Sampling& sampling,
                            const Key& key) const {
    cache.lengths = feed.lengths;
    const Tensor logits = reshape<Batch, -1>(model.predict(model.extend(cache, feed.tokens, feed.counts)));
    const auto draw = [&](const auto& row, const auto& prompt, const auto& length) {
      return random::categorical(random::fold_in(random::fold_in(key, prompt), length), row);
    };
    return sample_with(logits, sampling,
                       [&](const auto& kept) { return vmap(draw)(kept, feed.prompts, feed.lengths); });
  }
};

struct Sequence {
  std::size_t prompt;
  models::Tokens tokens;
  Index cached = 0;  ///< So many of the tokens are in the cache,
  Index count = 0;   ///< and the next step takes so many more.
};

inline void check_prompts(std::span<const models::Tokens> prompts, const models::GenerateOptions& options,
                          Index capacity, Index vocabulary) {
  const auto check_tokens = [&](const models::Tokens& tokens, const std::string& owner) {
    const auto is_outside = [&](std::int32_t token) { return token < 0 || token >= vocabulary; };
    if (const auto found = std::find_if(tokens.begin(), tokens.end(), is_outside); found != tokens.end()) {
      fail(owner, " has the token ", *found, " at position ", found - tokens.begin(),
           ", outside the model's vocabulary of ", vocabulary);
    }
  };
  if (options.max_tokens < 0) fail("max_tokens is ", options.max_tokens, ", and cannot be negative");
  check_tokens(options.stop, "the list of stop tokens");
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    if (prompts[i].empty()) fail("prompt ", i, " is empty. A model needs a token to go on from");
    if (std::ssize(prompts[i]) > capacity) {
      fail("prompt ", i, " has ", prompts[i].size(), " tokens, and the cache has room for ", capacity,
           ". Shorten it, or build with a larger capacity");
    }
    check_tokens(prompts[i], text("prompt ", i));
  }
}

/// `Given` is how the strategy takes the `Model`.
template <Index Capacity, Index Batch, class Model, class Strategy, class Given>
class Generator {
  static_assert(Model::Block::Attention::parts == 1,
                "weft: generate gives each replica prompts of its own, so the model cannot be TensorParallel");
  using Cache = typename Model::template Cache<Batch, Capacity>;
  /// Enough tokens at once for the products to run near their peak.
  static constexpr Index chunk = std::min<Index>(Capacity, 32);

 public:
  Generator(Strategy& strategy, const Given& model, const models::GenerateOptions& options)
      : strategy_(strategy),
        model_(model),
        options_(options),
        sampling_(strategy.replicate(options.sampling)),
        key_(strategy.replicate(options.key)),
        cache_(strategy.distribute_values([](int /*rank*/) { return Cache{}; })) {}

  std::vector<models::Tokens> answer(std::span<const models::Tokens> prompts) {
    std::vector<models::Tokens> answers(prompts.size());
    for (std::size_t next = 0; next < prompts.size() && options_.max_tokens > 0;) {
      sequences_.clear();
      for (; next < prompts.size() && std::ssize(sequences_) < Batch * strategy_.replicas(); ++next)
        sequences_.push_back({next, prompts[next]});
      read_prompts();
      decode(answers);
    }
    return answers;
  }

 private:
  /// All but the last token of each, which the first step of decoding takes.
  void read_prompts() {
    const auto unread = [](const Sequence& own) { return std::min(chunk, std::ssize(own.tokens) - 1 - own.cached); };
    while (advance(unread)) strategy_.run(compile(ReadPrompts{}), model_, cache_, feed<chunk>());
  }

  void decode(std::vector<models::Tokens>& answers) {
    const auto goes_on = [&](const Sequence& own) -> Index {
      const models::Tokens& made = answers[own.prompt];
      const bool has_stopped = !made.empty() && std::count(options_.stop.begin(), options_.stop.end(), made.back()) > 0;
      return !has_stopped && std::ssize(made) < options_.max_tokens && own.cached < Capacity;
    };
    while (advance(goes_on)) {
      const auto chosen = strategy_.run(compile(NextTokens{}), model_, cache_, feed<1>(), sampling_, key_);
      const NamedArrays all = strategy_.gather(chosen);
      const std::int32_t* next = all.at<std::int32_t>("").span().data();
      for (Sequence& own : sequences_) {
        const std::int32_t token = *next++;
        if (own.count == 0) continue;
        own.tokens.push_back(token);
        answers[own.prompt].push_back(token);
        if (options_.on_token) options_.on_token(own.prompt, token);
      }
    }
  }

  /// Moves each sequence past the last step, and gives it `count_of(sequence)` for the next. Returns whether any has
  /// one.
  bool advance(const auto& count_of) {
    bool any = false;
    for (Sequence& own : sequences_) {
      own.cached += own.count;
      own.count = count_of(own);
      any = any || own.count > 0;
    }
    return any;
  }

  template <Index Length>
  auto feed() {
    return strategy_.distribute_values([&](int rank) {
      Feed<Batch, Length> given;
      for (Index row = 0; row < Batch && rank * Batch + row < std::ssize(sequences_); ++row) {
        const Sequence& own = sequences_[rank * Batch + row];
        std::copy_n(own.tokens.begin() + own.cached, own.count, &given.tokens(row, 0));
        given.counts(row) = static_cast<std::int32_t>(own.count);
        given.lengths(row) = static_cast<std::int32_t>(own.cached);
        given.prompts(row) = static_cast<std::int64_t>(own.prompt);
      }
      return given;
    });
  }

  Strategy& strategy_;
  const Given& model_;
  const models::GenerateOptions& options_;
  Mirrored<nn::Sampling> sampling_;
  Mirrored<Key> key_;
  Spread<Cache, Strategy::MeshType::all, typename Strategy::MeshType> cache_;
  std::vector<Sequence> sequences_;
};

template <Index Capacity, Index Batch, class Model, class Strategy, class Given>
std::vector<models::Tokens> generate(Strategy& strategy, const Given& model, std::span<const models::Tokens> prompts,
                                     const models::GenerateOptions& options) {
  check_prompts(prompts, options, Capacity, Model::vocabulary);
  return Generator<Capacity, Batch, Model, Strategy, Given>(strategy, model, options).answer(prompts);
}

}  // namespace detail::generation

namespace models {

/// Throws what `generate` would for these prompts and options, which lets a program refuse them before it loads a
/// model.
template <class Model, Index Capacity>
void check_prompts(const std::vector<Tokens>& prompts, const GenerateOptions& options = {}) {
  detail::generation::check_prompts(prompts, options, Capacity, Model::vocabulary);
}

/// The tokens with which `model` continues each prompt, a stop token included. A sequence has room for `Capacity`
/// tokens, and each replica works on `Batch` of them at a time. Every process passes the same prompts and options, and
/// gets all the answers.
template <Index Capacity, Index Batch = 1, class Strategy, class Model>
std::vector<Tokens> generate(Strategy& strategy, const Mirrored<Model>& model, const std::vector<Tokens>& prompts,
                             const GenerateOptions& options = {}) {
  return detail::generation::generate<Capacity, Batch, Model>(strategy, model, prompts, options);
}

/// The same for a model on the host, with all the cores of this process.
template <Index Capacity, Index Batch = 1, class Model>
  requires requires { Model::vocabulary; }
std::vector<Tokens> generate(const Model& model, const std::vector<Tokens>& prompts,
                             const GenerateOptions& options = {}) {
  Strategy<Cpu, Threads> strategy(1);
  return detail::generation::generate<Capacity, Batch, Model>(strategy, model, prompts, options);
}

}  // namespace models
}  // namespace weft
