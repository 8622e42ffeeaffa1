// The Vision Transformer at its main size.
#include "vit.hpp"

namespace bench {
namespace {

const Workload step("vit", vit<32, 7, 64, 4, 4>);

}  // namespace
}  // namespace bench
