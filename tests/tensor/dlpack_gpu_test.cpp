// DLPack for tensors on GPUs.
#include <gtest/gtest.h>

#include <utility>
#include <weft/dlpack.hpp>
#include <weft/gpu_dlpack.hpp>

#include "support/errors.hpp"
#include "support/inputs.hpp"

using namespace weft;
using test::expect_error;
using test::expect_values;

namespace {

using Vector = Tensor<float, 4>;

TEST(GpuDlpack, CarriesTheAddressAndTheDevice) {
  const int last = gpu_count() - 1;
  DLManagedTensorVersioned* managed = nullptr;
  {
    Vector tensor = to(gpu(last), test::counting<float, 4>());
    managed = gpu_to_dlpack(tensor);
    EXPECT_EQ(managed->dl_tensor.data, gpu_data(tensor));
  }
  EXPECT_EQ(managed->dl_tensor.device.device_type, kDLCUDA);
  EXPECT_EQ(managed->dl_tensor.device.device_id, last);

  const void* const address = managed->dl_tensor.data;
  const Vector back = gpu_from_dlpack<Vector>(managed);
  EXPECT_EQ(device_of(back), gpu(last));
  EXPECT_EQ(gpu_data(back), address);
  expect_values(to(host, back), {1, 2, 3, 4});
}

TEST(GpuDlpack, RefusesTheWrongPlaceAndAlignment) {
  Vector on_host;
  Vector on_gpu = to(gpu(), on_host);
  expect_error([&] { static_cast<void>(to_dlpack(on_gpu)); }, {"on GPU 0", "gpu_to_dlpack"});
  expect_error([&] { static_cast<void>(gpu_to_dlpack(on_host)); }, {"on the host"});
  expect_error([&] { from_dlpack<Vector>(gpu_to_dlpack(on_gpu)); }, {"on GPU 0", "gpu_from_dlpack"});
  expect_error([&] { gpu_from_dlpack<Vector>(to_dlpack(on_host)); }, {"on the host", "use from_dlpack"});

  auto* const tail = gpu_to_dlpack(on_gpu);
  tail->dl_tensor.byte_offset = sizeof(float);
  tail->dl_tensor.shape[0] = 3;
  expect_error([&] { gpu_from_dlpack<Tensor<float, 3>>(tail); }, {"aligned to 16 bytes"});
}

}  // namespace
