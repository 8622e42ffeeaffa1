// GPT-2 at other sizes: batch x length.
#include "../published.hpp"

namespace bench {
namespace {

const Workload all[] = {
    {"gpt2/3x77", gpt2<3, 77>},
    {"gpt2_bfloat16/3x77", gpt2<3, 77, bfloat16>},
    {"gpt2/1x1024", gpt2<1, 1024>},
};

}  // namespace
}  // namespace bench
