// Inflates a member of a zip archive with zlib, into no more room than it declares.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <string_view>

#include "weft/io/zip_directory.hpp"

namespace weft::detail {

/// Gives the bytes of a deflated member, in order.
class Inflater {
 public:
  /// Messages call the archive `file`.
  Inflater(const ZipMember& member, std::string_view file) : member_(member), file_(file), rest_(member.packed) {
    // A negative window means that the stream has no header of its own.
    if (const int status = inflateInit2(&stream_, -MAX_WBITS); status != Z_OK)
      refuse_with("cannot be inflated: ", std::string_view(zError(status)));
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// Fills `out` with the next bytes.
  void read(std::span<std::byte> out) {
    if (read_some(out) < out.size())
      refuse_with("inflates to fewer than the ", member_.size, " bytes that it declares");
  }

  /// Throws if there is even one more byte.
  void require_end() {
    std::byte spare{};
    if (read_some({&spare, 1}) > 0) refuse_with("inflates past the ", member_.size, " bytes that it declares");
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    fail(cannot_read(file_, "'", member_.name, "' ", cause...));
  }

  /// Fills `out` unless the stream ends first, and returns how many bytes there were.
  std::size_t read_some(std::span<std::byte> out) {
    constexpr std::size_t most = std::numeric_limits<uInt>::max();
    std::size_t done = 0;
    while (done < out.size() && !ended_) {
      const auto offered = static_cast<uInt>(std::min(rest_.size(), most));
      const auto room = static_cast<uInt>(std::min(out.size() - done, most));
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(rest_.data()));
      stream_.avail_in = offered;
      stream_.next_out = reinterpret_cast<Bytef*>(out.data() + done);
      stream_.avail_out = room;
      const int status = ::inflate(&stream_, Z_NO_FLUSH);
      ended_ = status == Z_STREAM_END;
      if (status == Z_BUF_ERROR) refuse_with("is damaged: its compressed data is cut short");
      if (status != Z_OK && !ended_)
        refuse_with("cannot be inflated: ", std::string_view(stream_.msg != nullptr ? stream_.msg : zError(status)));
      rest_ = rest_.subspan(offered - stream_.avail_in);
      done += room - stream_.avail_out;
    }
    return done;
  }

  ZipMember member_;
  std::string_view file_;
  std::span<const std::byte> rest_;
  z_stream stream_{};
  bool ended_ = false;
};

}  // namespace weft::detail
