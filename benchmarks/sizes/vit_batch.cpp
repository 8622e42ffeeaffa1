// The main Vision Transformer at ten times its batch.
#include "../vit.hpp"

namespace bench {
namespace {

const Workload step("vit/320x49x64x4x4", vit<320, 7, 64, 4, 4>);

}  // namespace
}  // namespace bench
