// GPT-2 at its main size.
#include "../published.hpp"

namespace bench {
namespace {

const Workload all[] = {
    {"gpt2", gpt2<4, 64>},
    {"gpt2_bfloat16", gpt2<4, 64, bfloat16>},
};

}  // namespace
}  // namespace bench
