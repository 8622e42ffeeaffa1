// The error of a failed index check, in the same words on every back end.
#pragma once

#include <string>

#include "weft/core/error.hpp"
#include "weft/ir/node.hpp"

namespace weft::detail {

[[noreturn]] inline void fail_out_of_range(Checked meaning, const std::string& value, Index position, Index bound) {
  const bool label = meaning == Checked::label;
  fail(label ? "label " : "index ", value, " at position ", position, " is out of range for ",
       label ? text(bound, " classes") : text("an axis of size ", bound), ": it must be from 0 to ", bound - 1);
}

}  // namespace weft::detail
