// Names a stretch of launches for Nsight, through NVTX. It costs next to nothing unless such a tool is attached.
#pragma once

#include <nvtx3/nvToolsExt.h>

#include <string>

namespace weft::detail::cuda {

class Range {
 public:
  explicit Range(const std::string& name) { nvtxRangePushA(name.c_str()); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

}  // namespace weft::detail::cuda
