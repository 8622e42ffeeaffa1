// Weft's end of check_dlpack.py: a shared library. Each function that can fail returns the message, or null.
#include <cstdint>
#include <string>
#include <utility>
#include <weft/dlpack.hpp>
#include <weft/tensor/creation.hpp>

namespace {

using namespace weft;
using Matrix = Tensor<float, 2, 3>;

const char* attempt(const auto& action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const Error& error) {
    return (message = error.what()).c_str();
  }
}

template <class Managed>
const char* relay(const char* type_name, Managed* in, Managed** out) {
  return attempt([&] {
    const auto relay_as = [&]<class... T>(T... /*elements*/) {
      return ((name_of(dtype_of<T>) == type_name && (*out = to_dlpack<Managed>(from_dlpack<Tensor<T, 2, 3>>(in)))) ||
              ...);
    };
    if (!relay_as(bool{}, std::int8_t{}, std::uint8_t{}, std::int32_t{}, std::uint32_t{}, std::int64_t{},
                  std::uint64_t{}, half{}, bfloat16{}, float{}, double{})) {
      throw Error(std::string("there is no element type ") + type_name);
    }
  });
}

}  // namespace

extern "C" {

/// Takes a [2, 3] array of the named type as a tensor, and exports that.
const char* relay_versioned(const char* type_name, DLManagedTensorVersioned* in, DLManagedTensorVersioned** out) {
  return relay(type_name, in, out);
}
const char* relay_unversioned(const char* type_name, DLManagedTensor* in, DLManagedTensor** out) {
  return relay(type_name, in, out);
}

/// Adds to each of [2, 3] floats its position in row-major order.
const char* add_positions(DLManagedTensorVersioned* in) {
  return attempt([&] {
    auto matrix = from_dlpack<Matrix>(in);
    matrix += iota<float, 2, 3>();
  });
}

/// Those positions, in memory of Weft's that no tensor holds any more.
DLManagedTensorVersioned* positions(bool read_only) {
  Matrix matrix = iota<float, 2, 3>();
  return read_only ? to_dlpack(std::as_const(matrix)) : to_dlpack(matrix);
}
}
