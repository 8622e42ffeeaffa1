// The two-layer networks at other sizes: batch x inputs x hidden width.
#include "../mlp.hpp"

namespace bench {
namespace {

const Workload steps[] = {
    {"mlp_tiny/64x32x32", mlp<64, 32, 32>},  {"mlp_tiny/25x13x51", mlp<25, 13, 51>},
    {"mlp/128x512x256", mlp<128, 512, 256>}, {"mlp/50x777x101", mlp<50, 777, 101>},
    {"mlp/640x784x128", mlp<640, 784, 128>},
};

}  // namespace
}  // namespace bench
