// A range of numbers.
#pragma once

namespace support {

struct Interval {
  double low;
  double high;
  constexpr double at(double fraction) const { return low + (high - low) * fraction; }
};

}  // namespace support
