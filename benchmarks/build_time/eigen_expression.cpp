// One expression in Eigen.
#include <Eigen/Core>
#include <iostream>

int main(int argc, char** /*argv*/) {
  using Array = Eigen::Array<float, 4, 4>;
  const Array a = Array::Constant(static_cast<float>(argc));
  const Array b = (a * a + 1.f).tanh();
  std::cout << b(1, 1) << '\n';
}
