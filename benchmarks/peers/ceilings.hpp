// The least time that one core needs for a workload's arithmetic, or for its memory traffic.
#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <utility>

namespace bench {

/// Does `flops` operations in multiply-adds that touch no memory, in enough independent chains to hide their latency.
inline float multiply_adds(Eigen::Index flops) {
  namespace simd = Eigen::internal;
  using Packet = simd::packet_traits<float>::type;
  constexpr std::size_t chains = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS * 3 / 4;
  constexpr Eigen::Index flops_per_trip = 2 * chains * simd::packet_traits<float>::size;
  // The compiler must not know the operands.
  const volatile float half = 0.5f;
  const Packet factor = simd::pset1<Packet>(float{half});
  const Packet term = simd::pset1<Packet>(float{half});
  return [&]<std::size_t... Chain>(std::index_sequence<Chain...>) {
    Packet sums[] = {simd::pset1<Packet>(half + Chain)...};
    for (Eigen::Index done = 0; done < flops; done += flops_per_trip) {
      ((sums[Chain] = simd::pmadd(sums[Chain], factor, term)), ...);
    }
    return (simd::predux(sums[Chain]) + ...);
  }(std::make_index_sequence<chains>{});
}

/// Sums nearly all of `values` as several streams, since one would leave the memory waiting.
inline float read_all(const float* values, Eigen::Index count) {
  namespace simd = Eigen::internal;
  using Packet = simd::packet_traits<float>::type;
  constexpr Eigen::Index lanes = simd::packet_traits<float>::size;
  return [&]<Eigen::Index... Stream>(std::integer_sequence<Eigen::Index, Stream...>) {
    const Eigen::Index length = count / sizeof...(Stream) / lanes * lanes;
    Packet sums[] = {simd::pset1<Packet>(Stream)...};
    for (Eigen::Index i = 0; i < length; i += lanes)
      ((sums[Stream] = simd::padd(sums[Stream], simd::ploadu<Packet>(values + Stream * length + i))), ...);
    return (simd::predux(sums[Stream]) + ...);
  }(std::make_integer_sequence<Eigen::Index, 4>{});
}

template <class Array>
void scaled_copy(Array& y, const Array& x) {
  y = 2.f * x;
}

}  // namespace bench
