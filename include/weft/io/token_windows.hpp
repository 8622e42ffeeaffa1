// A file of tokens as a dataset for a causal language model.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "weft/io/convert.hpp"
#include "weft/io/mapped_rows.hpp"

namespace weft {

struct TokenOptions {
  /// If it is above 0, the whole file is read once, and a token that is not below it is an error.
  Index vocabulary = 0;
  Index stride = 0;  ///< Tokens from the start of one window to that of the next. 0 means their length.
  int bits = 0;      ///< Of a token in a raw file: 16 or 32. A .npy file says so itself.
  Index offset = 0;  ///< The bytes before the first token of a raw file.
};

namespace detail {

/// The tokens of a file, as a vector.
inline Stored locate_tokens(const MappedFile& file, const TokenOptions& options) {
  const std::span<const std::byte> bytes = file.bytes();
  if (options.vocabulary < 0 || options.stride < 0 || options.offset < 0)
    file.refuse_with("vocabulary, stride and offset cannot be negative");
  if (bytes.empty()) file.refuse_with("it is empty");
  const std::optional<FileKind> kind = kind_of_file(bytes);
  if (kind && kind->certain && kind->format == FileKind::npy) {
    const NpyHeader header = NpyParser(bytes, file.path().string()).parse_header(bytes.size());
    const Stored array = header.array(bytes.data() + header.bytes);
    const Encoding& encoding = array.encoding();
    const bool is_integer = encoding.kind == Encoding::signed_integer || encoding.kind == Encoding::unsigned_integer;
    if (!is_integer || encoding.bits < 16 || array.shape().rank != 1)
      file.refuse_with("it holds ", array.describe(), ", not a vector of integers of 16 bits or more");
    if (options.offset != 0 || (options.bits != 0 && options.bits != encoding.bits))
      file.refuse_with("it is a .npy file of ", array.describe(), ". Leave out bits and offset");
    return array;
  }
  if (kind && kind->certain && options.offset == 0) file.refuse_with(kind->in_place_of("a .npy file or raw tokens"));
  if (options.bits != 16 && options.bits != 32)
    file.refuse_with("it is not a .npy file, so the options must say whether its tokens have 16 or 32 bits");
  const Index length = std::ssize(bytes) - options.offset;
  if (length < 0 || length % (options.bits / 8) != 0)
    file.refuse_with("it is truncated: no whole number of ", options.bits, "-bit tokens follows offset ",
                     options.offset);
  return {encoding_of(options.bits == 16 ? DType::u16 : DType::u32),
          {1, {length / (options.bits / 8)}},
          bytes.data() + options.offset};
}

/// Gives `use` the position and the value of each of `count` tokens from `first` on. Throws at one that is negative,
/// or not below `bound`.
template <class F>
void for_each_token(const MappedFile& file, const Stored& tokens, Index first, Index count, Index bound, const F& use) {
  stream_as(tokens, first, count, DType::u64, [&](std::span<const std::byte> piece) {
    for (std::size_t at = 0; at < piece.size(); at += sizeof(std::int64_t), ++first) {
      const auto token = load_unaligned<std::int64_t>(piece.data() + at);
      if (token < 0 || token >= bound) {
        fail(file.path().string(), " has the token ", token, " at position ", first, ", outside a vocabulary of ",
             bound, ". Was it made with this model's tokenizer?");
      }
      use(first, static_cast<std::int32_t>(token));
    }
  });
}

}  // namespace detail

/// Windows of `Length` tokens over a memory-mapped file. Copies share the mapping.
template <Index Length>
class TokenWindows {
 public:
  struct Example {
    Tensor<std::int32_t, Length> tokens;
    Tensor<std::int32_t, Length> labels;  ///< The token that follows each.
  };

  static constexpr bool concurrent_reads = true;

  explicit TokenWindows(const std::filesystem::path& path, const TokenOptions& options = {})
      : file_(std::make_shared<const detail::MappedFile>(path)),
        tokens_(detail::locate_tokens(*file_, options)),
        stride_(options.stride > 0 ? options.stride : Length),
        bound_(options.vocabulary > 0 ? std::min(options.vocabulary, widest) : widest) {
    if (tokens() <= Length)
      file_->refuse_with("it has ", tokens(), " tokens, and one window with its labels takes ", Length + 1);
    if (options.vocabulary == 0) return;
    constexpr Index piece = 1 << 24;
    for (Index first = 0; first < tokens(); first += piece) {
      detail::for_each_token(*file_, tokens_, first, std::min(piece, tokens() - first), bound_,
                             [](Index, std::int32_t) {});
      file_->release_pages();
    }
  }

  /// How many the file has.
  Index tokens() const { return tokens_.size(); }
  /// The number of windows. Tokens after the last whole one go unused.
  Index size() const { return (tokens() - Length - 1) / stride_ + 1; }

  Example operator[](Index window) const {
    if (window < 0 || window >= size())
      detail::fail("window ", window, " is out of range for the ", size(), " of ", file_->path().string());
    Example example;
    std::int32_t* const inputs = example.tokens.data();
    std::int32_t* const labels = example.labels.data();
    const Index first = window * stride_;
    detail::for_each_token(*file_, tokens_, first, Length + 1, bound_, [&](Index position, std::int32_t token) {
      if (position < first + Length) inputs[position - first] = token;
      if (position > first) labels[position - first - 1] = token;
    });
    return example;
  }

 private:
  static constexpr Index widest = Index{1} << 31;

  std::shared_ptr<const detail::MappedFile> file_;
  detail::Stored tokens_;
  Index stride_;
  Index bound_;
};

}  // namespace weft
