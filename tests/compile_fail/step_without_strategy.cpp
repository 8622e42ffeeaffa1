// expect: pass the function and its arguments to strategy.run
#include <weft/weft.hpp>

using namespace weft;

using Model = nn::Linear<4, 3>;
constexpr auto decay = compile([](Model& model) { model.weight *= 0.9f; });

void mistake(Mirrored<Model>& model) {
  decay(model);  // here
}
