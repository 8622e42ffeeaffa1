// A problem as a folder of .npy files. Those may hold fewer experiments and points than the tensors have room for.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <system_error>
#include <weft/io/npy.hpp>

#include "covariance.hpp"

namespace replica_fit {

/// An array from a file, whose errors name that file.
class TableFile {
 public:
  /// The sizes that an axis may have.
  struct Extent {
    Index least;
    Index most = least;
  };

  TableFile(const std::filesystem::path& path, std::initializer_list<Extent> extents)
      : name_(path.string()), array_(weft::io::load_npy<weft::Array<double>>(path)) {
    bool fits = array_.shape().rank == std::ssize(extents);
    std::string wanted;
    for (int axis = 0; const auto [least, most] : extents) {
      fits = fits && least <= size(axis) && size(axis) <= most;
      wanted += weft::detail::text(axis++ > 0 ? ", " : "", least, least < most ? weft::detail::text(" to ", most) : "");
    }
    if (!fits) refuse("has the shape ", to_string(array_.shape()), ", but must be [", wanted, "]");
  }

  Index size(int axis) const { return array_.shape()[axis]; }
  const weft::Array<double>& array() const { return array_; }

  /// Copies `count` elements, which must be finite in their new type.
  template <class T>
  void copy(Index first, Index count, T* target) const {
    for (Index i = first; i < first + count; ++i) {
      const double value = array_.data()[i];
      if (!(std::abs(value) <= std::numeric_limits<float>::max())) refuse("is not a finite float at flat index ", i);
      *target++ = static_cast<T>(value);
    }
  }

  template <class Whole>
  Whole as() const {
    Whole whole;
    copy(0, array_.size(), whole.data());
    return whole;
  }

  [[noreturn]] void refuse(const auto&... what) const { weft::detail::fail(name_, " ", what...); }

 private:
  std::string name_;
  weft::Array<double> array_;
};

/// A NaN in data.npy marks a point that its experiment lacks, and whatever the other files say of it is ignored.
inline Problem read_problem(const std::filesystem::path& folder) {
  const TableFile x(folder / "x.npy", {{grid}});
  const TableFile linear(folder / "linear.npy", {{0, linear_experiments}, {1, points}, {grid}, {flavours}});
  const Index width = linear.size(1);
  const TableFile bilinear(folder / "bilinear.npy", {{0, bilinear_experiments}, {width}, {channels}, {grid}, {grid}});
  const Index count = linear.size(0) + bilinear.size(0);
  const TableFile data(folder / "data.npy", {{count}, {width}});
  const TableFile covariance(folder / "covariance.npy", {{count}, {width}, {width}});
  const auto beam = [&](const char* name) {
    return TableFile(folder / name, {{channels}, {flavours}}).as<Tensor<float, channels, flavours>>();
  };

  Problem problem{x.as<Tensor<double, grid>>(), {{}, {}, beam("first_beam.npy"), beam("second_beam.npy")}, {}, {}};
  for (Index i = 0; i < grid; ++i) {
    if (problem.x(i) <= (i > 0 ? problem.x(i - 1) : 0) || problem.x(i) > 1)
      x.refuse("must rise from above 0 to at most 1, and does not at index ", i);
  }
  if (exists(folder / "truth.npy")) problem.truth = TableFile(folder / "truth.npy", {{grid}, {flavours}}).as<Density>();

  Measurements& measured = problem.measured;
  for (Index row = 0; row < count; ++row) {
    const Index past_linear = row - linear.size(0);
    const Index e = past_linear < 0 ? row : linear_experiments + past_linear;
    for (Index p = 0; p < width; ++p) {
      if (std::isnan(data.array()(row, p))) continue;
      measured.present(e, p) = true;
      data.copy(row * width + p, 1, &measured.values(e, p));
      for (Index q = 0; q < width; ++q) measured.covariance(e, p, q) = covariance.array()(row, p, q);
      if (past_linear < 0) {
        constexpr Index size = grid * flavours;
        linear.copy((row * width + p) * size, size, &problem.tables.linear(row, p, 0, 0));
      } else {
        constexpr Index size = channels * grid * grid;
        bilinear.copy((past_linear * width + p) * size, size, &problem.tables.bilinear(past_linear, p, 0, 0, 0));
      }
    }
    if (const std::string fault = fault_of(measured, e); !fault.empty())
      covariance.refuse("is not ", fault, " for experiment ", row);
  }
  const bool* const present = measured.present.data();
  if (std::count(present, present + experiments * points, true) == 0) data.refuse("has no points");
  return problem;
}

/// `folder` must be new or empty, so that nobody's own tables are overwritten.
inline void write_problem(const std::filesystem::path& folder, const Problem& problem) {
  std::error_code error;
  create_directories(folder, error);
  if (error) weft::detail::fail("cannot make the folder ", folder.string(), ": ", error.message());
  if (!is_empty(folder)) weft::detail::fail(folder.string(), " is not empty, so no table was written there");

  PerPoint<double> values = problem.measured.values;
  for (Index i = 0; i < experiments * points; ++i) {
    if (!problem.measured.present.data()[i]) values.data()[i] = std::numeric_limits<double>::quiet_NaN();
  }
  using weft::io::save_npy;
  save_npy(folder / "x.npy", problem.x);
  save_npy(folder / "linear.npy", problem.tables.linear);
  save_npy(folder / "bilinear.npy", problem.tables.bilinear);
  save_npy(folder / "first_beam.npy", problem.tables.first_beam);
  save_npy(folder / "second_beam.npy", problem.tables.second_beam);
  save_npy(folder / "data.npy", values);
  save_npy(folder / "covariance.npy", problem.measured.covariance);
  if (problem.truth) save_npy(folder / "truth.npy", *problem.truth);
}

}  // namespace replica_fit
