// A file of fixed-size rows as a dataset, which may be larger than memory.
#pragma once

#include <filesystem>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>

#include "weft/data/mapped_file.hpp"
#include "weft/io/npy_header.hpp"
#include "weft/tensor/array.hpp"

namespace weft {

/// Where in a file its rows are.
struct RowRange {
  /// The bytes before the first row: a header, say. That of a .npy file is found without it.
  Index offset = 0;
  /// By default the rows reach to the end of the file.
  std::optional<Index> rows = std::nullopt;
};

namespace detail {

/// Whether the elements of a .npy file can be viewed as `type`. NumPy has no bfloat16, and keeps its bits as u16.
inline bool maps_as(const Stored& array, DType type, bool has_offset) {
  if (array.holds(DType::boolean)) return type == DType::u8;
  return array.holds(type) || (has_offset && type == DType::bf16 && array.holds(DType::u16));
}

/// The byte at which the rows of a .npy file begin. An `offset` other than 0 overrides that, and then the shape of a
/// row need not match the file.
inline Index npy_rows_offset(const MappedFile& file, DType type, const Shape& row, Index offset) {
  std::optional<NpyHeader> header;
  try {
    header = NpyParser(file.bytes(), file.path().string()).parse_header(file.bytes().size());
  } catch (const UnreadableArray&) {
    if (offset == 0) throw;
    return offset;
  }
  const Stored array = header->array(nullptr);
  const Shape& shape = array.shape();
  const bool has_such_rows = shape.rank > 0 && shape.axes(1, shape.rank) == row;
  if (!maps_as(array, type, offset != 0) || (offset == 0 && !has_such_rows)) {
    file.refuse_with("it holds ", array.describe(), ", not rows of ", describe(type, row),
                     ". Give MappedRows the file's type, and its sizes after the first");
  }
  if (!array.is_plain())
    file.refuse_with("it is big-endian or in Fortran order. Read it with io::load_npy, and save it with io::save_npy");
  const auto first = static_cast<Index>(header->bytes);
  if (offset > 0 && offset < first)
    file.refuse_with("offset ", offset, " lies within its .npy header of ", first, " bytes. Leave the offset out");
  return offset == 0 ? first : offset;
}

/// `range`, with the offset that the file's own format calls for.
inline RowRange locate_rows(const MappedFile& file, DType type, const Shape& row, const RowRange& range) {
  const std::optional<FileKind> kind = kind_of_file(file.bytes());
  if (!kind || !kind->certain) return range;
  if (kind->format == FileKind::npy) return {npy_rows_offset(file, type, row, range.offset), range.rows};
  if (range.offset == 0) file.refuse_with(kind->in_place_of("a .npy file or raw rows"));
  return range;
}

}  // namespace detail

/// Rows of shape `Dims...`: those of a .npy file of `T` with the shape [rows, Dims...], or raw ones in the host's byte
/// order. Only those that are used are read. Copies share the mapping, which shows any later write to the file.
template <class T, Index... Dims>
class MappedRows {
  static_assert(!std::is_same_v<T, bool>, "weft: a file's bytes need not be 0 or 1; map them as std::uint8_t");

 public:
  /// A read-only view, which must not outlive the mapping; with no `Dims`, a plain number.
  using Row = std::conditional_t<sizeof...(Dims) == 0, T, const Tensor<T, Dims...>>;

  static constexpr bool concurrent_reads = true;

  explicit MappedRows(const std::filesystem::path& path, const RowRange& range = {})
      : file_(std::make_shared<const detail::MappedFile>(path)) {
    const RowRange located = detail::locate_rows(*file_, dtype_of<T>, Tensor<T, Dims...>::shape, range);
    size_ = count_rows(*file_, located);
    first_ = reinterpret_cast<const T*>(file_->bytes().data() + located.offset);
  }

  const std::filesystem::path& path() const { return file_->path(); }
  Index size() const { return size_; }

  Row operator[](Index row) const {
    if (row < 0 || row >= size_) detail::fail("row ", row, " is out of range for the ", size_, " of ", path().string());
    if constexpr (sizeof...(Dims) == 0) {
      return first_[row];
    } else {
      return Row::view(first_ + row * Row::size());
    }
  }

 private:
  static Index count_rows(const detail::MappedFile& file, const RowRange& range) {
    constexpr Index row_bytes = Tensor<T, Dims...>::size() * Index{sizeof(T)};
    const Index bytes = std::ssize(file.bytes());
    if (range.offset < 0 || range.rows.value_or(0) < 0) file.refuse_with("offset and rows cannot be negative");
    if (range.offset % Index{alignof(T)} != 0) {
      file.refuse_with("offset ", range.offset, " is misaligned for ", name_of(dtype_of<T>),
                       ", which needs a multiple of ", alignof(T));
    }
    if (range.offset > bytes)
      file.refuse_with("it is truncated: its ", bytes, " bytes end before offset ", range.offset);
    const Index whole = (bytes - range.offset) / row_bytes;
    const Index extra = (bytes - range.offset) % row_bytes;
    if (range.rows ? *range.rows > whole : extra != 0) {
      file.refuse_with("it is truncated, or has another layout: after offset ", range.offset, " come ", whole,
                       " rows of ", row_bytes, " bytes",
                       range.rows ? detail::text(", not ", *range.rows) : detail::text(" and ", extra, " more bytes"));
    }
    return range.rows.value_or(whole);
  }

  std::shared_ptr<const detail::MappedFile> file_;
  Index size_ = 0;
  const T* first_ = nullptr;
};

}  // namespace weft
