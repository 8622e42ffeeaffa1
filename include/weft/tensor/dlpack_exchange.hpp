// What exchange through DLPack is on every device: its types, its checks, and who frees what.
#pragma once

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "weft/tensor/foreign.hpp"
#include "weft/tensor/tensor.hpp"

#ifndef DLPACK_MAJOR_VERSION
#error "weft: this <dlpack/dlpack.h> is older than DLPack 1.0. Link weft::dlpack, which finds a newer one."
#endif

namespace weft {

/// The struct of DLPack 1, or the older one, which has no version and cannot be read-only.
template <class T>
concept DlpackTensor = detail::OneOf<T, DLManagedTensorVersioned, DLManagedTensor>;

namespace detail::dlpack {

template <class Managed>
concept Versioned = std::is_same_v<Managed, DLManagedTensorVersioned>;

template <Element T>
constexpr DLDataType type_of() {
  const DLDataTypeCode code = std::is_same_v<T, bool>       ? kDLBool
                              : std::is_same_v<T, bfloat16> ? kDLBfloat
                              : FloatElement<T>             ? kDLFloat
                              : std::is_signed_v<T>         ? kDLInt
                                                            : kDLUInt;
  return {static_cast<std::uint8_t>(code), 8 * sizeof(T), 1};
}

/// As NumPy and PyTorch spell it. Distinct types get distinct names.
inline std::string describe(DLDataType type) {
  constexpr const char* kinds[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string lanes = type.lanes == 1 ? "" : text("x", type.lanes);
  if (type.code >= std::size(kinds)) return text("type code ", +type.code, " with ", +type.bits, lanes, " bits");
  return type.code == kDLBool && type.bits == 8 ? text("bool", lanes) : text(kinds[type.code], +type.bits, lanes);
}

inline std::string describe(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return "the host";
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) return text("GPU ", device.device_id);
  return text("a device of type ", static_cast<int>(device.device_type));
}

/// A tensor that has been handed over. Its deleter runs when the last copy of `owner` goes.
struct Received {
  std::shared_ptr<void> owner;
  const DLTensor* tensor;
  bool read_only;
};

template <DlpackTensor Managed>
Received receive(Managed* managed) {
  if (managed == nullptr) fail("the DLPack tensor is a null pointer");
  const auto give_back = [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  };
  Received received{std::shared_ptr<void>(managed, give_back), &managed->dl_tensor, false};
  if constexpr (Versioned<Managed>) {
    if (const auto [major, minor] = managed->version; major != DLPACK_MAJOR_VERSION) {
      fail("the DLPack tensor is of version ", major, ".", minor, ", and this program reads version ",
           DLPACK_MAJOR_VERSION);
    }
    received.read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  return received;
}

/// The address of the first element. Throws unless the elements lie as a tensor's of this type and shape do.
inline void* checked_elements(const DLTensor& tensor, DLDataType type, const Shape& wanted) {
  if (describe(tensor.dtype) != describe(type)) {
    fail("a DLPack tensor of ", describe(tensor.dtype), " cannot be a tensor of ", describe(type),
         ". Convert it first");
  }
  if (tensor.ndim < 0 || tensor.ndim > max_rank) {
    fail("a DLPack tensor of ", tensor.ndim, " axes cannot be a tensor of shape ", to_string(wanted));
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) fail("the DLPack tensor has a null pointer for its shape");
  Shape shape{tensor.ndim};
  std::copy_n(tensor.shape, tensor.ndim, shape.dims);
  // Before DLPack 1.2, contiguous tensors could do without strides.
  Shape strides = row_major_strides(wanted);
  if (tensor.strides != nullptr) std::copy_n(tensor.strides, tensor.ndim, strides.dims);
  require_layout("a DLPack tensor", shape, strides, wanted,
                 "Copy it first, with contiguous() in PyTorch or ascontiguousarray in NumPy");

  if (tensor.data == nullptr) fail("the DLPack tensor has a null pointer for its elements");
  void* const first = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (const unsigned bytes = type.bits / 8U; reinterpret_cast<std::uintptr_t>(first) % bytes != 0) {
    fail("the elements of a DLPack tensor of ", describe(type), " must be aligned to ", bytes, " bytes. Copy it first");
  }
  return first;
}

/// `view(elements)`, made to keep what was received. It is read-only if either `X` or the producer says so.
template <class X, class MakeView>
std::remove_const_t<X> adopt(Received received, const MakeView& view) {
  static_assert(is_tensor<std::remove_const_t<X>>, "weft: name the tensor to expect, as in from_dlpack<Tensor<...>>");
  using T = typename X::value_type;
  T* const elements = static_cast<T*>(checked_elements(*received.tensor, type_of<T>(), X::shape));
  auto tensor = received.read_only || std::is_const_v<X> ? view(static_cast<const T*>(elements)) : view(elements);
  Internals::buffer(tensor)->adopt(std::move(received.owner));
  return tensor;
}

/// What a consumer is given, with all that it points to.
template <DlpackTensor Managed>
struct Loan {
  Managed managed{};
  std::array<std::int64_t, max_rank> shape{};
  std::array<std::int64_t, max_rank> strides{};
  std::shared_ptr<void> storage;
};

template <DlpackTensor Managed>
Managed* lend(Buffer& buffer, DLDevice device, DLDataType type, const Shape& shape, bool read_only) {
  auto loan = std::make_unique<Loan<Managed>>();
  Managed& managed = loan->managed;
  if constexpr (Versioned<Managed>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  } else if (read_only) {
    fail("a DLManagedTensor cannot be read-only. Export a tensor that may be written, or a DLManagedTensorVersioned");
  }
  std::copy_n(shape.dims, shape.rank, loan->shape.begin());
  std::copy_n(row_major_strides(shape).dims, shape.rank, loan->strides.begin());
  loan->storage = buffer.lend();
  managed.dl_tensor = {buffer.data(), device, shape.rank, type, loan->shape.data(), loan->strides.data(), 0};
  managed.deleter = [](Managed* self) { delete static_cast<Loan<Managed>*>(self->manager_ctx); };
  managed.manager_ctx = loan.release();
  return &managed;
}

template <DlpackTensor Managed, class T, Index... Dims>
Managed* lend(const Tensor<T, Dims...>& tensor, DLDevice device) {
  return lend<Managed>(*Internals::buffer(tensor), device, type_of<T>(), tensor.shape, true);
}

template <DlpackTensor Managed, class T, Index... Dims>
Managed* lend(Tensor<T, Dims...>& tensor, DLDevice device) {
  Buffer*& buffer = Internals::buffer(tensor);
  if (!buffer->read_only()) Buffer::pin(buffer);
  return lend<Managed>(*buffer, device, type_of<T>(), tensor.shape, buffer->read_only());
}

}  // namespace detail::dlpack
}  // namespace weft
