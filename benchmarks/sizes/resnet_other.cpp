// ResNet-18 at odd sizes: batch x side.
#include "../published.hpp"

namespace bench {
namespace {

const Workload all[] = {
    {"resnet/5x201", resnet<5, 201>},
    {"resnet_step/25x37", resnet_step<25, 37>},
};

}  // namespace
}  // namespace bench
