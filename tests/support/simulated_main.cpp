// `main` for tests on the simulator.
#include <gmock/gmock.h>

#include "referee.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new test::Referee);
  return RUN_ALL_TESTS();
}
