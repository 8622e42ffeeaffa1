// Weft's end of check_dlpack.py: a shared library. Each function that can fail returns the message, or null.
#include <string>
#include <type_traits>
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
    for (int number = 0; number <= static_cast<int>(DType::f64); ++number) {
      if (name_of(static_cast<DType>(number)) != type_name) continue;
      return detail::with_type(static_cast<DType>(number), [&]<class T>(std::type_identity<T> /*type*/) {
        *out = to_dlpack<Managed>(from_dlpack<Tensor<T, 2, 3>>(in));
      });
    }
    throw Error(std::string("there is no element type ") + type_name);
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
