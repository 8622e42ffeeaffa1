// The two-layer networks at their main sizes.
#include "mlp.hpp"

namespace bench {
namespace {

const Workload steps[] = {{"mlp_tiny", mlp<32, 16, 64>}, {"mlp", mlp<64, 784, 128>}};

}  // namespace
}  // namespace bench
