// The header of NumPy's .npy format, which is a Python dict literal.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "weft/io/file_kind.hpp"
#include "weft/io/stored.hpp"

namespace weft::detail {

inline constexpr std::size_t max_npy_header = 65'535;
/// The magic string, the version, and the header's length.
inline constexpr std::size_t max_npy_prefix = 12;

/// A header that may be valid, but describes elements or a rank that no `Array` can have. An archive lists such an
/// entry with the encoding `stand_in`.
class UnreadableArray : public Error {
 public:
  UnreadableArray(const std::string& cause, const Encoding* encoding)
      : Error(text("weft: ", cause)), stand_in(encoding) {}

  const Encoding* stand_in;
};

struct NpyHeader {
  std::size_t bytes;  ///< Of all that precedes the elements.
  const Encoding* encoding;
  Shape shape;
  std::endian order;
  bool fortran_order;

  Stored array(const void* elements) const {
    if (!fortran_order) return {encoding, shape, elements, order};
    Shape reversed = shape;
    std::reverse(reversed.dims, reversed.dims + reversed.rank);
    static constexpr int descending[max_rank] = {5, 4, 3, 2, 1, 0};
    return Stored(encoding, reversed, elements, order).permuted(std::span(descending).last(reversed.rank));
  }
};

class NpyParser {
 public:
  /// `start` is the file, or the start of it. Messages call the file `name`.
  NpyParser(std::span<const std::byte> start, std::string_view name)
      : start_(start), rest_(as_characters(start)), name_(name) {}

  /// Where the elements begin. It needs only the first `max_npy_prefix` bytes.
  std::size_t header_bytes() && {
    const std::size_t length = parse_prefix();
    return start_.size() - rest_.size() + length;
  }

  /// The header of a file that has `file_bytes` in all.
  NpyHeader parse_header(std::size_t file_bytes) && {
    const std::size_t length = parse_prefix();
    if (length > rest_.size()) refuse_with("it ends within its header");
    const std::size_t header = start_.size() - rest_.size() + length;
    rest_ = rest_.substr(0, length);
    parse_dict();

    const bool has_order = !descr_->empty() && std::string_view("<>|=").find(descr_->front()) != std::string_view::npos;
    const Encoding* const encoding = find_encoding(&Encoding::descr, descr_->substr(has_order ? 1 : 0));
    if (encoding == nullptr)
      refuse_as(unknown_elements, "its elements are '", *descr_, "', not bools, integers or floats");
    const std::optional<Index> bytes = checked_bytes(*encoding, *shape_);
    if (!bytes) refuse_with("its shape ", to_string(*shape_), " is too large");
    if (std::cmp_not_equal(*bytes, file_bytes - header))
      refuse_with(encoding->label, to_string(*shape_), " takes ", *bytes, " bytes, but it has ", file_bytes - header);
    return {header, encoding, *shape_, descr_->front() == '>' ? std::endian::big : std::endian::little,
            *fortran_order_};
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    fail(cannot_read(name_, cause...));
  }

  template <class... Parts>
  [[noreturn]] void refuse_as(const Encoding& stand_in, const Parts&... cause) const {
    throw UnreadableArray(cannot_read(name_, cause...), &stand_in);
  }

  /// Returns the length of the dict.
  std::size_t parse_prefix() {
    if (!rest_.starts_with(npy_magic)) {
      const std::optional<FileKind> kind = kind_of_file(start_);
      refuse_with(kind ? kind->in_place_of("a .npy file") : "it is not a .npy file");
    }
    rest_.remove_prefix(npy_magic.size());
    const std::size_t major = take_number(1);
    const std::size_t minor = take_number(1);
    if (major < 1 || major > 3 || minor != 0)
      refuse_with("its version is ", major, ".", minor, ", not 1.0, 2.0 or 3.0");
    const std::size_t length = take_number(major == 1 ? 2 : 4);
    if (length > max_npy_header) refuse_with("its header has ", length, " bytes, and the limit is ", max_npy_header);
    return length;
  }

  std::size_t take_number(std::size_t bytes) {
    if (rest_.size() < bytes) refuse_with("it ends within its header");
    std::size_t number = 0;
    std::memcpy(&number, rest_.data(), bytes);
    rest_.remove_prefix(bytes);
    return number;
  }

  void parse_dict() {
    for (expect("{"); !accept("}");) {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr" && !descr_) {
        if (accept("[")) refuse_as(unknown_elements, "its elements are records, not bools, integers or floats");
        descr_ = parse_string();
      } else if (key == "fortran_order" && !fortran_order_) {
        fortran_order_ = accept("True");
        if (!*fortran_order_) expect("False");
      } else if (key == "shape" && !shape_) {
        shape_ = parse_shape();
      } else {
        refuse_with("its header has an unknown or repeated key '", key, "'");
      }
      if (!accept(",") && !rest_.starts_with('}')) expect("}");
    }
    skip_spaces();
    if (!rest_.empty()) refuse_with("its header goes on after the closing brace");
    if (!descr_ || !fortran_order_ || !shape_) refuse_with("its header lacks descr, fortran_order or shape");
  }

  Shape parse_shape() {
    Shape shape;
    for (expect("("); !accept(")");) {
      if (shape.rank == max_rank) refuse_as(too_many_axes, "it has more than ", max_rank, " axes");
      Index extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc{} || extent < 0) refuse_with("its shape holds something other than a size");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      shape = shape.then(extent);
      accept("L");  // Python 2's long integer.
      if (!accept(",") && !rest_.starts_with(')')) expect(")");
    }
    return shape;
  }

  std::string_view parse_string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view contents = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(contents.size());
    expect(quote);
    return contents;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_with("its header is malformed: ", token, " was expected");
  }

  std::span<const std::byte> start_;
  std::string_view rest_;
  std::string_view name_;
  std::optional<std::string_view> descr_;
  std::optional<bool> fortran_order_;
  std::optional<Shape> shape_;
};

/// The array in `file`. It allocates nothing unless it throws.
inline Stored parse_npy(std::span<const std::byte> file, std::string_view name) {
  const NpyHeader header = NpyParser(file, name).parse_header(file.size());
  return header.array(file.data() + header.bytes);
}

/// All that precedes the elements, in version 1.0.
inline std::string npy_header(DType type, const Shape& shape) {
  const std::string sizes = to_string(shape);
  std::string dict = text("{'descr': '", size_of(type) == 1 ? "|" : "<", encoding_of(type)->descr,
                          "', 'fortran_order': False, 'shape': (", sizes.substr(1, sizes.size() - 2),
                          shape.rank == 1 ? "," : "", "), }");
  constexpr Index prefix = 10;
  const Index length = round_up(prefix + std::ssize(dict) + 1, 64) - prefix;
  dict.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)};
  return text(npy_magic, version_and_length, dict, "\n");
}

}  // namespace weft::detail
