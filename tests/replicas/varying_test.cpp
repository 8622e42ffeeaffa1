// Values on replicas, as the host sees them.
#include <gtest/gtest.h>

#include <memory>
#include <sstream>
#include <stdexcept>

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

TEST(Varying, KeepsItsAddressesWhenItIsAssignedACopy) {
  weft::Strategy<weft::Cpu, weft::Threads> strategy(2);
  auto value = strategy.replicate(weft::Tensor<float, 2>{1, 2});
  const auto other = strategy.replicate(weft::Tensor<float, 2>{3, 4});
  const float* const address = value[1].data();
  value = other;
  EXPECT_EQ(value[1].data(), address);
  EXPECT_EQ(value[1](0), 3);
}

TEST(Varying, DestroysOnlyTheCopiesThatWereMadeBeforeAFailure) {
  weft::Strategy<weft::Cpu, weft::Threads> strategy(3);
  const auto counted = std::make_shared<int>();
  const auto make = [&](int rank) { return rank == 1 ? throw std::range_error("no value") : std::shared_ptr(counted); };
  EXPECT_THROW(strategy.distribute_values(make), std::range_error);
  EXPECT_EQ(counted.use_count(), 1);
}

}  // namespace
