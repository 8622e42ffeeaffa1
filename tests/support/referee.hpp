// Gives each test on the simulator a fresh machine, and fails it if it breaks one of the machine's rules.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <simulator.hpp>
#include <string>

namespace test {

class Referee : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    weft::simulator::reset({.devices = 4, .patience = std::chrono::seconds(30)});
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    weft::simulator::drain();
    for (const std::string& violation : weft::simulator::violations()) {
      ADD_FAILURE_AT(test.file(), test.line()) << "The simulator saw a violation: " << violation;
    }
  }
};

}  // namespace test
