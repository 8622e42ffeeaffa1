// expect: a plain number would be frozen
// expect: Tensor<float>
#include <weft/tensor/compile.hpp>

using namespace weft;

struct Settings {
  Tensor<float, 3> weight;
  float rate;
};

auto mistake(const Settings& settings) {
  return compile([](const Settings& given) { return given.weight; })(settings);  // here
}
