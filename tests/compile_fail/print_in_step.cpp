// compiler: call to non-'constexpr' function
// compiler: non-constexpr function
// expect: operator<<
#include <iostream>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto step = compile([](const Tensor<float, 3>& x) {
  std::cout << "sum: " << sum(x) << '\n';  // here
  return sum(x);
});

auto mistake(const Tensor<float, 3>& a) { return step(a); }
