// DLPack on the host: what is refused, and when memory is freed. tools/check_dlpack.py tries real producers.
#include <gtest/gtest.h>
#include <vector>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <weft/dlpack.hpp>
#include <weft/tensor/elementwise.hpp>

#include "support/errors.hpp"
#include "support/inputs.hpp"

using namespace weft;
using test::expect_error;
using test::expect_values;

namespace {

using Matrix = Tensor<float, 2, 3>;

/// Another library's [2, 3] floats, which start one element into their allocation.
struct Producer {
  float elements[7] = {0, 1, 2, 3, 4, 5, 6};
  std::int64_t shape[2] = {2, 3};
  std::int64_t strides[2] = {3, 1};
  int deletions = 0;
  DLManagedTensorVersioned managed{
      {1, 0},
      this,
      [](DLManagedTensorVersioned* self) { ++static_cast<Producer*>(self->manager_ctx)->deletions; },
      0,
      {elements, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, sizeof(float)}};
  DLTensor& tensor = managed.dl_tensor;
};

const float* elements_of(const auto* managed) { return static_cast<const float*>(managed->dl_tensor.data); }

TEST(FromDlpack, SharesTheElementsUntilTheLastUseEnds) {
  // An expression would copy a small tensor.
  Producer producer;
  std::vector<float> elements(1 + 2 * 100, 3.f);
  producer.tensor.data = elements.data();
  producer.shape[1] = producer.strides[0] = 100;
  {
    std::optional tensor = from_dlpack<Tensor<float, 2, 100>>(&producer.managed);
    EXPECT_EQ(tensor->data(), elements.data() + 1);
    const auto doubled = *tensor * 2.f;
    tensor.reset();
    EXPECT_EQ(producer.deletions, 0);
    test::expect_flat(eval(doubled), [](Index) { return 6; });
  }
  EXPECT_EQ(producer.deletions, 1);
}

TEST(FromDlpack, KeepsTheProducerWithTheTensorThatIsWritten) {
  Producer producer;
  std::optional tensor = from_dlpack<Matrix>(&producer.managed);
  const Matrix copy = *tensor;
  {
    const auto doubled = *tensor * 2.f;
    *tensor = doubled;
  }
  EXPECT_EQ(producer.elements[6], 12);
  EXPECT_EQ(producer.deletions, 0);
  tensor.reset();
  EXPECT_EQ(producer.deletions, 1);
  expect_values(copy, {1, 2, 3, 4, 5, 6});
}

TEST(FromDlpack, IsReadOnlyIfEitherSideSaysSo) {
  Producer producer;
  auto constant = from_dlpack<const Matrix>(&producer.managed);
  expect_error([&] { constant(0, 0) = 0; }, {"const memory"});
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  auto tensor = from_dlpack<Matrix>(&producer.managed);
  expect_error([&] { tensor(0, 0) = 0; }, {"const memory"});
  auto* const passed_on = to_dlpack(tensor);
  EXPECT_EQ(passed_on->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  passed_on->deleter(passed_on);
}

TEST(FromDlpack, TakesWhatTheFormatLeavesOpen) {
  Producer producer;
  producer.shape[0] = 1;
  producer.strides[0] = 99;
  producer.managed.version.minor = 99;
  producer.managed.deleter = nullptr;
  producer.tensor.device.device_type = kDLCUDAHost;
  expect_values(from_dlpack<Tensor<float, 1, 3>>(&producer.managed), {1, 2, 3});

  DLManagedTensor scalar{{producer.elements + 4, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0}, {}, {}};
  EXPECT_EQ(from_dlpack<Tensor<float>>(&scalar).item(), 4);

  Producer old;
  old.tensor.strides = nullptr;
  expect_values(from_dlpack<Matrix>(&old.managed), {1, 2, 3, 4, 5, 6});
}

void expect_refusal(void (*spoil)(Producer&), std::initializer_list<std::string_view> phrases) {
  Producer producer;
  spoil(producer);
  expect_error([&] { from_dlpack<Matrix>(&producer.managed); }, phrases);
  EXPECT_EQ(producer.deletions, 1) << *phrases.begin();
}

TEST(FromDlpack, RefusesAnythingElseAndGivesItBack) {
  expect_refusal([](Producer& p) { p.managed.version = {2, 1}; }, {"version 2.1"});
  expect_refusal([](Producer& p) { p.tensor.device = {kDLCUDA, 1}; }, {"on GPU 1", "gpu_from_dlpack"});
  expect_refusal([](Producer& p) { p.tensor.device = {kDLMetal, 0}; }, {"device of type 8"});
  expect_refusal([](Producer& p) { p.tensor.dtype.code = kDLInt; }, {"of int32", "of float32"});
  expect_refusal([](Producer& p) { p.tensor.dtype.code = 200; }, {"type code 200"});
  expect_refusal([](Producer& p) { p.tensor.dtype.bits = 64; }, {"of float64"});
  expect_refusal([](Producer& p) { p.tensor.dtype.lanes = 4; }, {"of float32x4"});
  expect_refusal([](Producer& p) { p.tensor.ndim = 1; }, {"shape [2]", "shape [2, 3]"});
  expect_refusal([](Producer& p) { p.tensor.ndim = 100; }, {"100 axes"});
  expect_refusal([](Producer& p) { p.tensor.ndim = -1; }, {"-1 axes"});
  expect_refusal([](Producer& p) { p.shape[1] = 0; }, {"shape [2, 0]"});
  expect_refusal([](Producer& p) { p.strides[0] = 0; }, {"strides [0, 1]", "contiguous()"});
  expect_refusal([](Producer& p) { p.strides[1] = -1; }, {"strides [3, -1]"});
  expect_refusal([](Producer& p) { p.tensor.shape = nullptr; }, {"null pointer for its shape"});
  expect_refusal([](Producer& p) { p.tensor.data = nullptr; }, {"null pointer for its elements"});
  expect_refusal([](Producer& p) { p.tensor.byte_offset = 2; }, {"aligned to 4 bytes"});
  expect_error([] { from_dlpack<Matrix>(static_cast<DLManagedTensor*>(nullptr)); }, {"null pointer"});
}

TEST(ToDlpack, FollowsTheTensorAndOutlivesIt) {
  std::optional tensor = Matrix{{1, 2, 3}, {4, 5, 6}};
  const Matrix earlier_copy = *tensor;
  auto* const first = to_dlpack(*tensor);
  auto* const second = to_dlpack(std::as_const(*tensor));
  EXPECT_EQ(first->flags, 0U);
  EXPECT_EQ(second->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  {
    const auto doubled = *tensor * 2.f;
    *tensor = doubled;
  }
  EXPECT_EQ(elements_of(first), tensor->data());
  tensor.reset();
  first->deleter(first);
  expect_values(from_dlpack<Matrix>(second), {2, 4, 6, 8, 10, 12});
  expect_values(earlier_copy, {1, 2, 3, 4, 5, 6});
}

TEST(ToDlpack, LendsSharedStorageAsItIsNow) {
  Matrix tensor{{1, 2, 3}, {4, 5, 6}};
  auto* const managed = to_dlpack(std::as_const(tensor));
  EXPECT_EQ(elements_of(managed), std::as_const(tensor).data());
  tensor(0, 0) = -1;
  expect_values(from_dlpack<Matrix>(managed), {1, 2, 3, 4, 5, 6});
  expect_error([&] { static_cast<void>(to_dlpack<DLManagedTensor>(std::as_const(tensor))); }, {"cannot be read-only"});
}

TEST(ToDlpack, PassesOnAnotherProducersElements) {
  Producer producer;
  auto* const managed = to_dlpack<DLManagedTensor>(from_dlpack<Matrix>(&producer.managed));
  EXPECT_EQ(elements_of(managed), producer.elements + 1);
  EXPECT_EQ(producer.deletions, 0);
  managed->deleter(managed);
  EXPECT_EQ(producer.deletions, 1);
}

}  // namespace
