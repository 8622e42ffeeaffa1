// ResNet-18 at its main sizes.
#include "../published.hpp"

namespace bench {
namespace {

const Workload all[] = {
    {"resnet", resnet<8, 224>},
    {"resnet_step", resnet_step<32, 32>},
};

}  // namespace
}  // namespace bench
