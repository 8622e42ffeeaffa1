// The figure of a fit: each flavour's band against the truth, and how long the members trained.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "../support/svg.hpp"
#include "physics.hpp"

namespace replica_fit {

namespace svg = support::svg;

namespace figure {

using svg::Point;

inline constexpr double plot_width = 290;

/// The mean of the members and their standard deviation, as curves over log10 x.
struct Band {
  std::vector<Point> mean;
  std::vector<Point> outline;
  std::vector<Point> truth;

  Interval range() const {
    Interval range{0, 0};
    for (const auto* curve : {&outline, &truth}) {
      for (const Point& point : *curve) range = {std::min(range.low, point.y), std::max(range.high, point.y)};
    }
    return range.low < range.high ? Interval{range.at(-0.05), range.at(1.05)} : Interval{-1, 1};
  }
};

/// With `centred`, it is the difference from the truth, or from the mean if the truth is not known.
inline Band band_of(const Problem& problem, const std::vector<Density>& members, Index flavour, bool centred) {
  const auto count = static_cast<double>(members.size());
  Band band;
  for (Index i = 0; i < grid; ++i) {
    double mean = 0;
    double variance = 0;
    for (const Density& member : members) mean += member(i, flavour) / count;
    for (const Density& member : members) variance += std::pow(member(i, flavour) - mean, 2) / std::max(count - 1, 1.0);
    const double x = std::log10(problem.x(i));
    const double truth = problem.truth ? (*problem.truth)(i, flavour) : mean;
    const double origin = centred ? truth : 0;
    band.mean.push_back({x, mean - origin});
    band.outline.insert(band.outline.begin(), {x, mean - origin - std::sqrt(variance)});
    band.outline.push_back({x, mean - origin + std::sqrt(variance)});
    if (problem.truth) band.truth.push_back({x, truth - origin});
  }
  return band;
}

inline void draw_band(std::ostream& out, Point corner, const Band& band, bool is_strip) {
  const Interval x{band.mean.front().x, 0};
  const svg::Panel panel(out, corner, {plot_width, is_strip ? 70. : 150.}, x, band.range(), is_strip ? 4 : 6);
  for (const double power : svg::ticks(x, 5)) panel.mark_x(power, is_strip ? svg::number(std::pow(10, power)) : "");
  panel.area(band.outline, svg::shade);
  panel.line(band.mean, svg::fitted);
  if (!band.truth.empty()) panel.line(band.truth, svg::dashed);
}

inline void draw_lengths(std::ostream& out, Point corner, const std::vector<double>& lengths) {
  constexpr int bins = 20;
  const Interval x{0, 1.05 * std::max(*std::max_element(lengths.begin(), lengths.end()), 1.0)};
  std::array<double, bins> counts{};
  for (const double length : lengths) ++counts[static_cast<int>(length / x.high * bins)];
  const Interval y{0, 1.05 * std::max(*std::max_element(counts.begin(), counts.end()), 5.0)};
  const svg::Panel panel(out, corner, {plot_width, 228}, x, y, 6);
  for (const double tick : svg::ticks(x, 6)) panel.mark_x(tick, svg::number(tick));
  for (int bin = 0; bin < bins; ++bin) {
    const double left = x.at((bin + 0.05) / bins);
    const double right = x.at((bin + 0.95) / bins);
    panel.area({{left, 0}, {left, counts[bin]}, {right, counts[bin]}, {right, 0}}, svg::shade);
  }
}

}  // namespace figure

/// `lengths` has the step of each member's best weights. There must be at least one member.
inline std::ostringstream draw_figure(const Problem& problem, const std::vector<Density>& members,
                                      const std::vector<double>& lengths) {
  using weft::detail::text;
  std::ostringstream out = svg::page(1110, 930);
  svg::label(out, {555, 28}, "middle",
             text("Mean and standard deviation of ", members.size(), " members (blue)",
                  problem.truth ? " and the truth (dashed). Strips show the difference from the truth."
                                : ". Strips show the difference from the mean."),
             15);
  const auto open_cell = [&](int cell, std::string_view title, std::string_view axis) {
    const int row = cell / 3;
    const svg::Point corner{65. + 365 * (cell % 3), 70. + 290 * row};
    svg::label(out, {corner.x, corner.y - 7}, "start", title, 14);
    svg::label(out, {corner.x + figure::plot_width / 2, corner.y + 258}, "middle", axis, 12);
    return corner;
  };
  for (int f = 0; f < flavours; ++f) {
    const svg::Point corner = open_cell(f, text("x ", basis[f].name, "(x)"), "x");
    figure::draw_band(out, corner, figure::band_of(problem, members, f, false), false);
    figure::draw_band(out, {corner.x, corner.y + 158}, figure::band_of(problem, members, f, true), true);
  }
  figure::draw_lengths(out, open_cell(flavours, "Members by training length", "steps to the best weights"), lengths);
  return out;
}

}  // namespace replica_fit
