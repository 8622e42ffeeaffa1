// Regression with a Gaussian process. L-BFGS finds the kernel's length, variance and noise, with a gradient that comes
// back through a Cholesky factorization.
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>
#include <weft/linalg.hpp>
#include <weft/train/command_line.hpp>

#include "support/backend.hpp"
#include "support/run_main.hpp"
#include "support/svg.hpp"

#ifdef WEFT_EXAMPLE_CUDA
#include <weft/cusolver.hpp>
#endif

using namespace weft;
namespace svg = support::svg;

constexpr Index measured_points = 128;
constexpr Index grid_points = 201;
constexpr support::Interval domain{-5, 5};
constexpr double true_noise = 0.2;

using Curve = Tensor<double, grid_points>;

constexpr auto true_curve(const auto& x) { return sin(2 * x) * exp(-square(x) / 16) + 0.1 * x; }

struct Samples {
  Tensor<double, measured_points> x;
  Tensor<double, measured_points> y;
};

/// Its logarithms keep each scale positive.
struct Process {
  Tensor<double> log_length;
  Tensor<double> log_variance;
  Tensor<double> log_noise;

  constexpr auto covariance(const auto& a, const auto& b) const {
    return exp(log_variance - 0.5 * square((expand_dims<1>(a) - b) / exp(log_length)));
  }

  constexpr auto factor(const Samples& data) const {
    return eval(linalg::cholesky(covariance(data.x, data.x) +
                                 (exp(2 * log_noise) + 1e-6 * exp(log_variance)) * eye<double, measured_points>()));
  }
};

constexpr auto improve =
    compile<support::Backend>([](Process& process, optim::Lbfgs<Process>& lbfgs, const Samples& data) {
      // The negative logarithm of the likelihood, less a constant.
      const auto loss = [&](const Process& tried) {
        const Tensor factor = tried.factor(data);
        return 0.5 * sum(square(linalg::solve_triangular(factor, data.y))) + sum(log(linalg::diagonal(factor)));
      };
      lbfgs.step(loss, process);
    });

struct Posterior {
  Curve mean;
  Curve deviation;
};

constexpr auto predict = compile<support::Backend>([](const Process& process, const Samples& data, const Curve& grid) {
  const Tensor factor = process.factor(data);
  const Tensor whitened = linalg::solve_triangular(factor, process.covariance(data.x, grid));
  return Posterior{matmul(linalg::solve_triangular(factor, data.y), whitened),
                   sqrt(exp(process.log_variance) - sum<0>(square(whitened)))};
});

void draw(const std::filesystem::path& file, const Samples& data, const Curve& grid, const Posterior& posterior) {
  const auto points = [&](const Curve& y) {
    std::vector<svg::Point> curve(grid_points);
    for (Index i = 0; i < grid_points; ++i) curve[i] = {grid(i), y(i)};
    return curve;
  };
  std::vector<svg::Point> band = points(posterior.mean + 2 * posterior.deviation);
  const std::vector<svg::Point> below = points(posterior.mean - 2 * posterior.deviation);
  band.insert(band.end(), below.rbegin(), below.rend());

  auto page = svg::page(720, 380);
  svg::label(page, {360, 26}, "middle", "The mean and two standard deviations (blue), and the truth (dashed)", 15);
  const svg::Panel panel(page, {50, 45}, {645, 300}, domain, {-1.8, 1.8}, 8);
  for (const double tick : svg::ticks(domain, 10)) panel.mark_x(tick, svg::number(tick));
  panel.area(band, svg::shade);
  panel.line(points(posterior.mean), svg::fitted);
  panel.line(points(true_curve(grid)), svg::dashed);
  for (Index i = 0; i < measured_points; ++i) panel.dot({data.x(i), data.y(i)});
  svg::save(file, page);
}

struct Options {
  int steps = 20;
  std::filesystem::path figure = "gaussian_process.svg";
  std::string backend = support::backend_name;
};

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{"Fits a Gaussian process to noisy samples of a known curve.",
                     {{"steps", "of L-BFGS", train::between(1, 1'000'000)},
                      {"figure", "the SVG file to write", train::not_empty()}}};
    support::describe_backend(help);
    if (!train::parse_command_line(options, argc, argv, help)) return;

    const double width = domain.high - domain.low;
    const Tensor x = domain.low + width * random::uniform<double, measured_points>(Key{0});
    const Samples samples{x, true_curve(x) + true_noise * random::normal<double, measured_points>(Key{1})};
    const Curve grid = domain.low + width / (grid_points - 1) * iota<double, grid_points>();

    const Device device = support::first_device();
    const Samples data = to(device, samples);
    Process process = to(device, Process{});
    auto lbfgs = to(device, optim::Lbfgs<Process>{});
    for (int step = 0; step < options.steps; ++step) improve(process, lbfgs, data);

    const Posterior posterior = to(host, predict(process, data, to(device, grid)));
    draw(options.figure, samples, grid, posterior);
    std::printf("length=%.3f noise=%.3f rms_error=%.4f\n", std::exp(process.log_length.item()),
                std::exp(process.log_noise.item()), sqrt(mean(square(posterior.mean - true_curve(grid)))).item());
  });
}
