// The Vision Transformer at other sizes: batch x tokens x width x heads x blocks.
#include "../vit.hpp"

namespace bench {
namespace {

const Workload steps[] = {
    {"vit/16x64x128x4x2", vit<16, 8, 128, 4, 2>},
    {"vit/13x81x57x3x2", vit<13, 9, 57, 3, 2>},
};

}  // namespace
}  // namespace bench
