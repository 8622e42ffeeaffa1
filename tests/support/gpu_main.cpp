// `main` for tests on a real GPU. Without one each is skipped, or fails if WEFT_REQUIRE_GPU is set.
#include <gmock/gmock.h>

#include <cstdlib>
#include <weft/runtime/cuda/check.hpp>

namespace {

class Gate : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    try {
      weft::detail::cuda::device_count();
    } catch (const weft::Error& error) {
      if (std::getenv("WEFT_REQUIRE_GPU") != nullptr) FAIL() << error.what();
      GTEST_SKIP() << error.what();
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new Gate);
  return RUN_ALL_TESTS();
}
