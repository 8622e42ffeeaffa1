// One expression in Weft.
#include <iostream>
#include <weft/weft.hpp>

using namespace weft;

int main(int argc, char** /*argv*/) {
  const Tensor a = full<float, 4, 4>(static_cast<float>(argc));
  const Tensor b = tanh(a * a + 1.f);
  std::cout << b(1, 1) << '\n';
}
