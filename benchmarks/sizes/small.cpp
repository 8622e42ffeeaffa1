// The tiny tensors at other sizes.
#include "../small.hpp"

namespace bench {
namespace {

const Workload small[] = {
    {"eager/5x7", eager<5, 7>},
    {"kalman/12x6", kalman<12, 6>},
    {"kalman/9x5", kalman<9, 5>},
};

}  // namespace
}  // namespace bench
