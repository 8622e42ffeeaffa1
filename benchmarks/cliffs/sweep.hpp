// Series of cases that differ in one size, layout or type, and so should cost about the same for their work.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "../inputs.hpp"

namespace bench {

struct Case {
  std::string name;
  Trial trial;
  double bytes = 0;  ///< Of its operands and results.
  double multiplications = 0;
};

struct Series {
  std::string name;
  std::vector<Case (*)()> cases;
};

inline std::vector<Series>& all_series() {
  static std::vector<Series> registered;
  return registered;
}

/// Registers a series when defined at namespace scope.
struct Sweep {
  Sweep(const char* name, std::vector<Case (*)()> cases) { all_series().push_back({name, std::move(cases)}); }
};

template <class T, Index... Dims>
Tensor<T, Dims...> typed_input() {
  Tensor<T, Dims...> tensor;
  std::size_t index = 0;
  for (T& value : span_of(tensor)) value = static_cast<T>(3 + 3 * detail::uniform(1, index++));
  return tensor;
}

/// The case of `f` on these arguments, which is named for them.
template <class F, class... Args>
Case case_of(std::string name, Index multiplications, F f, const Args&... arguments) {
  const auto compiled = compile(f);
  double bytes = 0;
  const auto count = [&](const auto& leaf) { bytes += static_cast<double>(span_of(leaf).size_bytes()); };
  const auto describe = [&]<class X>(const X& leaf) {
    name += weft::detail::text(" ", name_of(dtype_of<typename X::value_type>), to_string(X::shape));
    count(leaf);
  };
  (for_each_leaf(describe, arguments), ...);
  for_each_leaf(count, compiled(arguments...));
  const auto call = [=] { benchmark::DoNotOptimize(compiled(arguments...)); };
  return {std::move(name),
          {call, {}, explain(compiled, arguments...).workspace_bytes},
          bytes,
          static_cast<double>(multiplications)};
}

/// `F`'s result, and its gradient for that as a cotangent. The one argument may be a tuple.
template <class F>
inline constexpr auto with_gradient = [](const auto& x) {
  const Tensor y = F{}(x);
  return std::pair(y, vjp(F{})(x, y).second);
};

}  // namespace bench
