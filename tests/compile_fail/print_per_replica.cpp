// expect: this value differs between replicas
#include <weft/weft.hpp>

using namespace weft;

void mistake(std::ostream& out, const PerReplica<Tensor<float>>& loss) {
  out << loss;  // here
}
