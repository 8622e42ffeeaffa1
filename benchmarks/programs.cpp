// The whole programs at their main sizes.
#include "programs.hpp"

namespace bench {
namespace {

const Workload programs[] = {
    {"lstm", lstm<200, 32, 64>},
    {"rk4", rk4<200>},
    {"gaussian_process", gaussian_process<256>},
};

}  // namespace
}  // namespace bench
