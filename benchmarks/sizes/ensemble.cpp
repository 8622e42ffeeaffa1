// The ensemble at other sizes: members x points x first width x second width x observations.
#include "../ensemble.hpp"

namespace bench {
namespace {

const Workload steps[] = {
    {"ensemble/64x64x32x32x256", ensemble<64, 64, 32, 32, 256>},
    {"ensemble/77x37x19x13x211", ensemble<77, 37, 19, 13, 211>},
};

}  // namespace
}  // namespace bench
