// The first rung: one expression, which is evaluated where it is assigned.
#include <iostream>
#include <weft/weft.hpp>

int main() {
  const weft::Tensor<float, 2, 2> m{{1, 2}, {3, 4}};
  const weft::Tensor y = relu(matmul(m, transpose(m)) - 10) * m;
  std::cout << y << '\n';
  std::cout << "sum=" << sum(y).item() << " max=" << max(y).item() << '\n';
}
