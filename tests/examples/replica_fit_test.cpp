// The inputs of the example replica_fit: its covariances, its splits and its tables in files.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "examples/replica_fit/sample.hpp"
#include "examples/replica_fit/table_files.hpp"
#include "support/errors.hpp"

namespace {

namespace fit = replica_fit;
using test::expect_error;
using weft::Index;
using Doubles = weft::Array<double>;

/// One linear and one bilinear experiment, of four points and three, whose covariances are the identity plus ones.
struct ReplicaFit : testing::Test {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / weft::detail::text("weft-replica-fit-", getpid());
  Doubles covariance = Doubles::zeros({2, 4, 4});

  void SetUp() override {
    Doubles x = Doubles::zeros({fit::grid});
    for (int i = 0; i < fit::grid; ++i) x(i) = (i + 1.0) / fit::grid;
    for (int i = 0; i < covariance.size(); ++i) covariance.data()[i] = i % 16 % 5 == 0 ? 2 : 1;
    Doubles linear = Doubles::zeros({1, 4, fit::grid, fit::flavours});
    Doubles bilinear = Doubles::zeros({1, 4, fit::channels, fit::grid, fit::grid});
    Doubles beam = Doubles::zeros({fit::channels, fit::flavours});
    linear(0, 3, 7, 5) = 2;
    bilinear(0, 2, 1, 7, 9) = 10;
    bilinear(0, 1, 0, 0, 0) = covariance(1, 1, 1) = NAN;
    beam(1, 5) = 1;

    create_directories(folder);
    save("x.npy", x);
    save("linear.npy", linear);
    save("bilinear.npy", bilinear);
    save("first_beam.npy", beam);
    save("second_beam.npy", beam);
    save("data.npy", Doubles({2, 4}, {1, 1, 1, 1, 1, NAN, 1, 1}));
    save("covariance.npy", covariance);
  }
  void TearDown() override { remove_all(folder); }

  void save(const char* name, const Doubles& array) const { weft::io::save_npy(folder / name, array); }
  fit::Problem read() const { return fit::read_problem(folder); }
};

TEST_F(ReplicaFit, SmallTablesArePaddedAndSurviveBeingWritten) {
  fit::write_problem(folder / "copy", read());
  expect_error([&] { fit::write_problem(folder, read()); }, {"is not empty"});
  const fit::Problem problem = fit::read_problem(folder / "copy");
  fit::Density density;
  density(7, 5) = 3;
  density(9, 5) = 4;
  const auto predicted = fit::observe(problem.tables, density);
  EXPECT_EQ(predicted(0, 3), 2 * 3);
  EXPECT_EQ(predicted(fit::linear_experiments, 2), 10 * 3 * 4);
  EXPECT_EQ(predicted(fit::linear_experiments, 1), 0);
  // With residuals of 1, an experiment of n points gives n / (n + 1).
  EXPECT_NEAR(fit::chi2_per_point(problem.measured, {}), (4. / 5 + 3. / 4) / 7, 1e-14);
}

TEST_F(ReplicaFit, TheCovarianceIsMaskedAndThenInverted) {
  const fit::Sample sample = fit::draw_sample(read().measured, 0.75, weft::Key{1});
  for (Index p = 0; p < fit::points; ++p) {
    EXPECT_EQ(sample.training(0, p) + sample.validation(0, p), p < 4 ? 1 : 0);
    for (Index q = 0; q < fit::points; ++q) {
      // The inverse for n points is the identity minus 1 / (n + 1).
      const float same = p == q ? 1 : 0;
      const float among_three = sample.training(0, p) && sample.training(0, q) ? same - 0.25f : 0;
      const float alone = sample.validation(0, p) && sample.validation(0, q) ? 0.5f : 0;
      EXPECT_FLOAT_EQ(sample.precision(0, p, q), among_three + alone);
    }
  }
}

TEST_F(ReplicaFit, ErrorsAreDrawnWithTheCovariance) {
  const fit::Measurements measured = read().measured;
  double covariance_of_0_and_3 = 0;
  double variance_of_3 = 0;
  for (Index p = 0; p < 4; ++p) {
    fit::PerPoint<double> normals;
    normals(0, p) = 1;
    const fit::PerPoint<double> errors = fit::errors_of(measured, normals);
    covariance_of_0_and_3 += errors(0, 0) * errors(0, 3);
    variance_of_3 += errors(0, 3) * errors(0, 3);
  }
  EXPECT_NEAR(covariance_of_0_and_3, 1, 1e-14);
  EXPECT_NEAR(variance_of_3, 2, 1e-14);
}

TEST_F(ReplicaFit, NamesABadCovariance) {
  covariance(1, 0, 2) = 3;
  save("covariance.npy", covariance);
  expect_error([&] { read(); }, {"covariance.npy is not symmetric at points 0 and 2 for experiment 1"});
  covariance(1, 2, 0) = 3;
  save("covariance.npy", covariance);
  expect_error([&] { read(); }, {"covariance.npy is not positive definite for experiment 1"});
}

TEST_F(ReplicaFit, NamesAnEmptyMask) {
  expect_error([&] { fit::draw_sample(read().measured, 0.9, weft::Key{1}); }, {"validation mask is empty", "7 points"});
  expect_error([&] { fit::draw_sample(read().measured, 0.1, weft::Key{1}); }, {"training mask is empty"});
}

TEST_F(ReplicaFit, NamesATableOfTheWrongShape) {
  save("data.npy", Doubles::zeros({8}));
  expect_error([&] { read(); }, {"data.npy has the shape [8], but must be [2, 4]"});
  save("linear.npy", Doubles::zeros({1, 4, 49, 8}));
  expect_error([&] { read(); }, {"linear.npy has the shape [1, 4, 49, 8], but must be [0 to 88, 1 to 32, 50, 8]"});
}

}  // namespace
