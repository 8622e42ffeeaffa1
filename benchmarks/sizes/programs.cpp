// The whole programs at other sizes.
#include "../programs.hpp"

namespace bench {
namespace {

const Workload programs[] = {
    {"lstm/77x13x51", lstm<77, 13, 51>},
    {"rk4/10000", rk4<10000>},
    {"rk4/777", rk4<777>},
    {"gaussian_process/201", gaussian_process<201>},
};

}  // namespace
}  // namespace bench
