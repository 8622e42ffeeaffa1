// expect: replicas would wait for ever
#include <cstdint>
#include <weft/weft.hpp>

using namespace weft;

constexpr auto step = compile([](const Tensor<std::int32_t>& count, const Tensor<float>& first) {
  return fori_loop<9>(count, [](const auto& /*i*/, const auto& x) { return all_reduce<Sum>(x); }, first);
});

auto mistake(Strategy<Cpu, Threads>& strategy, const PerReplica<Tensor<std::int32_t>>& counts,
             const PerReplica<Tensor<float>>& x) {
  return strategy.run(step, counts, x);  // here
}
