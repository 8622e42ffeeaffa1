// Just enough SVG for panels of curves, bands, bars and dots.
#pragma once

#include <cmath>
#include <filesystem>
#include <ostream>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>
#include <weft/io/output_file.hpp>

#include "interval.hpp"

namespace support::svg {

struct Point {
  double x;
  double y;
};

inline constexpr std::string_view fitted = "stroke='#2b7bba'";
inline constexpr std::string_view shade = "fill='#2b7bba' fill-opacity='0.4'";
inline constexpr std::string_view dashed = "stroke='#c33' stroke-width='1.3' stroke-dasharray='5 3'";

inline void label(std::ostream& out, Point at, std::string_view anchor, std::string_view words, int size = 11) {
  out << "<text x='" << at.x << "' y='" << at.y << "' text-anchor='" << anchor << "' font-size='" << size << "'>"
      << words << "</text>\n";
}

/// Opens a white page. `save` closes it.
inline std::ostringstream page(int width, int height) {
  std::ostringstream out;
  out << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height << "' viewBox='0 0 "
      << width << ' ' << height << "' font-family='sans-serif'>\n<rect width='100%' height='100%' fill='white'/>\n";
  return out;
}

inline void save(const std::filesystem::path& path, const std::ostringstream& page) {
  const std::string text = page.str() + "</svg>\n";
  weft::detail::write_atomically(path,
                                 [&](weft::detail::OutputFile& file) { file.write(std::as_bytes(std::span(text))); });
}

inline std::string number(double value) {
  std::ostringstream digits;
  digits << value + 0.0;  // The sum turns -0 into 0.
  return digits.str();
}

/// At most `most` + 1 round numbers within `range`.
inline std::vector<double> ticks(Interval range, int most) {
  const double least = (range.high - range.low) / most;
  const double decade = std::pow(10, std::floor(std::log10(least)));
  const double step = decade * (least <= decade ? 1 : least <= 2 * decade ? 2 : least <= 5 * decade ? 5 : 10);
  std::vector<double> values;
  for (double n = std::ceil(range.low / step); n * step <= range.high && std::ssize(values) <= most; ++n)
    values.push_back(n * step);
  return values;
}

/// A framed box on the page, in which points are given in the units of the data.
class Panel {
 public:
  Panel(std::ostream& out, Point corner, Point size, Interval x, Interval y, int y_ticks)
      : out_(&out), corner_(corner), size_(size), x_(x), y_(y) {
    for (const double tick : ticks(y, y_ticks)) {
      line({{x.low, tick}, {x.high, tick}}, rule);
      label(out, {corner.x - 5, place({x.low, tick}).y + 4}, "end", number(tick));
    }
    area({{x.low, y.low}, {x.high, y.low}, {x.high, y.high}, {x.low, y.high}}, "fill='none' stroke='#777'");
  }

  void mark_x(double x, std::string_view words) const {
    line({{x, y_.low}, {x, y_.high}}, rule);
    if (!words.empty()) label(*out_, {place({x, y_.low}).x, corner_.y + size_.y + 14}, "middle", words);
  }

  void line(const std::vector<Point>& path, std::string_view style) const { draw("polyline fill='none'", path, style); }
  void area(const std::vector<Point>& path, std::string_view style) const { draw("polygon", path, style); }
  void dot(Point at) const {
    *out_ << "<circle cx='" << place(at).x << "' cy='" << place(at).y << "' r='1.8' fill='#444'/>\n";
  }

 private:
  static constexpr std::string_view rule = "stroke='#000' stroke-opacity='0.1'";

  Point place(Point data) const {
    return {corner_.x + size_.x * (data.x - x_.low) / (x_.high - x_.low),
            corner_.y + size_.y * (y_.high - data.y) / (y_.high - y_.low)};
  }

  void draw(std::string_view element, const std::vector<Point>& path, std::string_view style) const {
    *out_ << '<' << element << ' ' << style << " points='";
    for (const Point& point : path) *out_ << place(point).x << ',' << place(point).y << ' ';
    *out_ << "'/>\n";
  }

  std::ostream* out_;
  Point corner_;
  Point size_;
  Interval x_;
  Interval y_;
};

}  // namespace support::svg
