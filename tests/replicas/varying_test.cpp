// Values on replicas, as the host sees them.
#include <gtest/gtest.h>

#include <sstream>

#include "weft/comm/threads/transport.hpp"
#include "weft/strategy/strategy.hpp"
#include "weft/tensor/print.hpp"

namespace {

TEST(Varying, PrintsAMirroredTensorOnce) {
  weft::Strategy<weft::Cpu, weft::Threads> strategy(2);
  std::ostringstream out;
  out << strategy.replicate(weft::Tensor<float, 2>{1, 2});
  EXPECT_EQ(out.str(), "[1. 2.]");
}

}  // namespace
