// expect: a member of the same name in the example
#include <weft/weft.hpp>

using namespace weft;

struct Example {
  Tensor<float, 4> image;
};
struct Batch {
  Tensor<float, 2, 4> images;
};

void mistake(Strategy<Cpu, Threads>& strategy, const std::vector<Example>& examples) {
  for ([[maybe_unused]] const auto& batch : strategy.distribute<Batch>(examples)) {  // here
  }
}
