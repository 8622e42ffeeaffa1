// Stand-in for the part of cuDNN, and of its front end, that Weft uses. A graph holds one operation.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cuda_runtime_api.h"

enum cudnnStatus_t {
  CUDNN_STATUS_SUCCESS = 0,
  CUDNN_STATUS_BAD_PARAM = 2000,
  CUDNN_STATUS_NOT_SUPPORTED = 3000,
  CUDNN_STATUS_EXECUTION_FAILED = 5000
};
using cudnnHandle_t = struct cudnnContext*;

extern "C" {
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle);
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream);
const char* cudnnGetErrorString(cudnnStatus_t status);
}

namespace cudnn_frontend {

enum class DataType_t { NOT_SET, FLOAT, HALF, BFLOAT16 };
enum class HeurMode_t { A, FALLBACK };
enum class NumericalNote_t {
  TENSOR_CORE,
  DOWN_CONVERT_INPUTS,
  REDUCED_PRECISION_REDUCTION,
  FFT,
  NONDETERMINISTIC,
  WINOGRAD
};

struct [[nodiscard]] error_t {
  cudnnStatus_t status;

  bool is_bad() const { return status != CUDNN_STATUS_SUCCESS; }
  std::string get_message() const { return cudnnGetErrorString(status); }
};

namespace graph {

using Numbers = std::vector<std::int64_t>;

/// Sets a member, and returns the object for the next setter.
template <class Self, class T>
Self& with(Self* self, T& member, T value) {
  member = std::move(value);
  return *self;
}

struct Tensor_attributes {
  Tensor_attributes& set_uid(std::int64_t value) { return with(this, uid, value); }
  Tensor_attributes& set_dim(const Numbers& value) { return with(this, dim, value); }
  Tensor_attributes& set_stride(const Numbers& value) { return with(this, stride, value); }
  Tensor_attributes& set_data_type(DataType_t value) { return with(this, type, value); }
  Tensor_attributes& set_output(bool value) { return with(this, is_virtual, !value); }

  std::int64_t uid = 0;
  Numbers dim;
  Numbers stride;
  DataType_t type = DataType_t::NOT_SET;
  bool is_virtual = false;
};

using Operand = std::shared_ptr<Tensor_attributes>;

struct ConvolutionAttributes {
  ConvolutionAttributes& set_padding(Numbers value) { return with(this, padding, std::move(value)); }
  ConvolutionAttributes& set_stride(Numbers value) { return with(this, stride, std::move(value)); }
  ConvolutionAttributes& set_dilation(Numbers value) { return with(this, dilation, std::move(value)); }

  Numbers padding;
  Numbers stride;
  Numbers dilation;
};
using Conv_fprop_attributes = ConvolutionAttributes;
using Conv_dgrad_attributes = ConvolutionAttributes;
using Conv_wgrad_attributes = ConvolutionAttributes;

struct SDPA_attributes {
  SDPA_attributes& set_attn_scale(float value) { return with(this, scale, value); }
  SDPA_attributes& set_bias(Operand value) { return with(this, bias, std::move(value)); }
  SDPA_attributes& set_causal_mask(bool value) { return with(this, is_causal, value); }
  SDPA_attributes& set_generate_stats(bool value) { return with(this, generates_stats, value); }
  SDPA_attributes& set_deterministic_algorithm(bool value) { return with(this, is_deterministic, value); }

  float scale = 1;
  Operand bias;
  bool is_causal = false;
  bool generates_stats = false;
  bool is_deterministic = false;
};
using SDPA_backward_attributes = SDPA_attributes;

class Graph {
 public:
  enum class Kind { none, fprop, dgrad, wgrad, sdpa, sdpa_backward };

  Graph& set_intermediate_data_type(DataType_t value) { return with(this, intermediate, value); }
  Graph& set_compute_data_type(DataType_t value) { return with(this, compute, value); }
  Graph& deselect_numeric_notes(const std::vector<NumericalNote_t>& notes) { return with(this, deselected, notes); }

  static Operand tensor(const Tensor_attributes& attributes) { return std::make_shared<Tensor_attributes>(attributes); }
  Operand conv_fprop(const Operand& x, const Operand& w, const Conv_fprop_attributes& attributes);
  Operand conv_dgrad(const Operand& dy, const Operand& w, const Conv_dgrad_attributes& attributes);
  Operand conv_wgrad(const Operand& dy, const Operand& x, const Conv_wgrad_attributes& attributes);
  std::array<Operand, 2> sdpa(const Operand& q, const Operand& k, const Operand& v, const SDPA_attributes& attributes);
  std::array<Operand, 3> sdpa_backward(const Operand& q, const Operand& k, const Operand& v, const Operand& o,
                                       const Operand& of_o, const Operand& stats,
                                       const SDPA_backward_attributes& attributes);

  // These must be called in this order.
  error_t validate();
  error_t build_operation_graph(cudnnHandle_t handle);
  error_t create_execution_plans(const std::vector<HeurMode_t>& modes);
  error_t check_support();
  error_t build_plans();
  error_t get_workspace_size(std::int64_t& bytes) const;
  error_t execute(cudnnHandle_t handle, std::unordered_map<std::int64_t, void*>& addresses, void* workspace) const;

  Kind kind = Kind::none;
  std::vector<Operand> tensors;  ///< x, w and y; or q, k, v, o and stats, and then the cotangents of o, q, k and v.
  ConvolutionAttributes convolution;
  SDPA_attributes attention;
  DataType_t intermediate = DataType_t::NOT_SET;
  DataType_t compute = DataType_t::NOT_SET;
  std::vector<NumericalNote_t> deselected;
  int stage = 0;
  int device = -1;
};

}  // namespace graph
}  // namespace cudnn_frontend
