// Each function and its first two derivatives against JAX, on the cases of tools/make_derivative_fixtures.py.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <tuple>
#include <weft/io.hpp>
#include <weft/linalg.hpp>

#include "support/elements.hpp"

namespace {

using namespace weft;
using namespace test;

/// The file has a row of each of these for every case of a function.
struct Cases {
  Array<double> x, v, w, y, tangent, gradient, curvature;
};

/// Compares the rows that `evaluate` gives for each case: the value, tangent, gradient and curvature.
[[gnu::noinline]] void expect_cases(
    const std::string& name, Tolerance tolerance,
    FunctionRef<void(const Cases&, Index, FunctionRef<void(int, const Elements&)>)> evaluate) {
  const auto file = std::filesystem::path(__FILE__).parent_path() / "data/derivatives.safetensors";
  const io::Safetensors stored(file);
  const auto read = [&](const char* part) { return stored.read<double>(name + "." + part); };
  const Cases cases{read("x"), read("v"), read("w"), read("y"), read("tangent"), read("gradient"), read("curvature")};
  for (Index row = 0; row < cases.x.shape()[0]; ++row) {
    evaluate(cases, row, [&](int order, const Elements& actual) {
      const Array<double>& expected = *std::array{&cases.y, &cases.tangent, &cases.gradient, &cases.curvature}[order];
      constexpr const char* parts[] = {"value", "tangent", "gradient", "curvature"};
      SCOPED_TRACE(name + ", case " + std::to_string(row) + ", " + parts[order]);
      ASSERT_EQ(actual.size(), expected.shape()[1]);
      expect_flat(actual, [&](Index i) { return expected(row, i); }, tolerance);
    });
  }
}

/// `F` maps a vector of `Size` to a tree.
template <Index Size, class F>
void expect_stored(const std::string& name, F /*f*/, Tolerance tolerance = {1e-12, 1e-12}) {
  using X = Tensor<double, Size>;
  static constexpr auto joined = [](const X& x) { return flatten(F{}(x)); };
  using Y = decltype(joined(std::declval<X>()));
  constexpr auto all = compile([](const X& x, const X& v, const Y& w) {
    const auto both = [&](const X& at) { return vjp(joined)(at, w); };
    return jvp(both)(x, v);
  });
  expect_cases(name, tolerance, [&](const Cases& cases, Index row, FunctionRef<void(int, const Elements&)> compare) {
    ASSERT_EQ(cases.w.shape()[1], Y::size());
    const auto [values, tangents] =
        all(X::view(&cases.x(row, 0)), X::view(&cases.v(row, 0)), Y::view(&cases.w(row, 0)));
    compare(0, values.first);
    compare(1, tangents.first);
    compare(2, values.second);
    compare(3, tangents.second);
  });
}

using Twelve = Tensor<double, 12>;

TEST(StoredCases, Functions) {
  expect_stored<96>("functions", [](const auto& all) {
    const auto x = split<0, 8>(all);
    return std::tuple(asin(x[0]), acos(x[1]), atan(x[2]), sinh(x[3]), cosh(x[4]), asinh(x[5]), acosh(square(x[6])),
                      atanh(x[7]));
  });
  expect_stored<12>("lgamma", [](const Twelve& x) { return lgamma(x); });
  expect_stored<24>("binary", [](const auto& all) {
    const auto x = split<0, 2>(all);
    return std::pair(atan2(x[0], x[1]), x[0] % x[1]);
  });
}

TEST(StoredCases, ReductionsAndSorting) {
  expect_stored<12>("reductions", [](const Twelve& flat) {
    const Tensor x = reshape<4, 3>(flat);
    return std::tuple(prod<1>(x), var<1>(x), norm<1>(x), square(cumsum<1>(x)));
  });
  expect_stored<12>("sorting", [](const Twelve& flat) {
    const Tensor x = reshape<3, 4>(flat);
    const Tensor<std::int32_t, 3, 3> places{{3, 0, 3}, {1, 1, 2}, {0, 2, 2}};
    return std::tuple(square(sort(x)), sort<0>(x), square(top_k<2>(x).first), square(take_along_axis<1>(x, places)));
  });
}

TEST(StoredCases, Arranging) {
  expect_stored<12>("arranging", [](const Twelve& flat) {
    const Tensor x = reshape<3, 4>(flat);
    const auto halves = split<1, 2>(x);
    return std::tuple(stack<1>(halves[0], square(halves[1])), square(roll<1, -5>(flip<1>(x))),
                      square(slice<1, 1, 4, 2>(x)), square(pad<0, 5, 1>(x, padding::reflect)),
                      pad<1, 1, 2>(x, padding::edge),
                      square(scatter_set<1>(x, Tensor<std::int32_t, 2>{3, 0}, halves[1] * halves[0])));
  });
}

TEST(StoredCases, LossesAndRecurrentLayers) {
  expect_stored<24>("losses", [](const auto& all) {
    const auto x = split<0, 2>(reshape<6, 4>(all));
    const Tensor<std::int32_t, 3> labels{2, -100, 0};
    return std::tuple(nn::cross_entropy(x[0], x[1], {.smoothing = 0.2}),
                      nn::cross_entropy(x[0], labels, {.smoothing = 0.1, .ignore = -100}),
                      nn::binary_cross_entropy(x[0], x[1]), nn::huber(x[0], x[1], 1.5));
  });
  expect_stored<46>("recurrent", [](const auto& all) {
    const auto [xs, lstm] = unflatten(std::pair<Tensor<double, 3, 2>, nn::Lstm<2, 2, double>>(), all);
    const nn::Gru<2, 2, double> gru{{slice<1, 0, 6>(lstm.input.weight), slice<0, 0, 6>(lstm.input.bias)},
                                    {slice<1, 0, 6>(lstm.hidden.weight), slice<0, 2, 8>(lstm.input.bias)}};
    const auto [last, outputs] = lstm(xs);
    return std::tuple(outputs, last.second, gru(xs).second);
  });
}

TEST(StoredCases, Control) {
  expect_stored<12>("control", [](const Twelve& x) {
    const auto counted = [&](const Tensor<std::int32_t>& i, const Twelve& y) { return sin(y) * x + cast<double>(i); };
    const auto is_long = [](const Twelve& y) { return sum(y * y) > 1; };
    return std::tuple(fori_loop<12>(argmax(x), counted, x),
                      while_loop<8>(
                          is_long, [](const Twelve& y) { return y * cos(y) / 2; }, x),
                      cond(sum(slice<0, 0, 1>(x)) > 0.4, [&] { return exp(x); }, [&] { return x * x * x; }));
  });
}

template <Index Size>
void expect_linear_algebra(Tolerance tolerance) {
  using Square = Tensor<double, Size, Size>;
  const auto solving = [](const auto& all) {
    const auto [a, b] = unflatten(std::pair<Square, Tensor<double, Size, 2>>(), all);
    const Square factor = linalg::cholesky(a + Size * eye<double, Size>());
    return std::tuple(factor, linalg::cholesky_solve(factor, reshape<Size>(slice<1, 0, 1>(b))),
                      linalg::solve_triangular<linalg::Triangle::upper>(a + 3 * eye<double, Size>(), b),
                      linalg::solve(a, b));
  };
  const auto decomposing = [](const auto& all) {
    const Square a = reshape<Size, Size>(all);
    return std::tuple(linalg::inverse(a), linalg::slogdet(a), linalg::qr(slice<1, 1, Size>(a)),
                      linalg::qr(slice<0, 1, Size>(a)), linalg::eigh(a));
  };
  expect_stored<Size*(Size + 2)>("solving" + std::to_string(Size), solving, tolerance);
  expect_stored<Size * Size>("decomposing" + std::to_string(Size), decomposing, tolerance);
}

TEST(StoredCases, SmallMatrices) { expect_linear_algebra<3>({1e-11, 1e-11}); }

/// The second derivatives of an inverse grow as the cube of the condition number, and so do their errors.
TEST(StoredCases, LargeMatrices) { expect_linear_algebra<19>({1e-9, 1e-9}); }

}  // namespace
