// The tiny tensors at their main sizes.
#include "small.hpp"

namespace bench {
namespace {

const Workload small[] = {
    {"eager", eager<6, 6>},
    {"kalman", kalman<6, 3>},
};

}  // namespace
}  // namespace bench
