// The rules of the stand-in for cuDNN: those of its documentation and of its front end's checks that hold on every GPU
// from Ampere on, for release 9.
#include "cudnn.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>

#include "arena.hpp"
#include "stream.hpp"

struct cudnnContext {
  int device = 0;
  cudaStream_t stream = nullptr;
};

namespace weft::simulator::detail::cudnn {
namespace {

using namespace cudnn_frontend;
using namespace cudnn_frontend::graph;
using cudnn_frontend::graph::Graph;  // The simulator has one too.

constexpr auto bad = CUDNN_STATUS_BAD_PARAM;
constexpr auto unsupported = CUDNN_STATUS_NOT_SUPPORTED;
constexpr std::size_t workspace_bytes = 512;

auto& live() { return global<Handles<cudnnContext, bad>>(); }

cudnnStatus_t call(const char* name, const std::function<void()>& body) {
  return enter<cudnnStatus_t>(name, body, [](cudaError_t /*error*/) { return CUDNN_STATUS_EXECUTION_FAILED; });
}

/// A step of building a graph. It may load or compile a kernel, so no capture can hold it.
cudnn_frontend::error_t advance(const char* name, Graph& graph, int stage, const std::function<void()>& body) {
  return {call(name, [&] {
    require(graph.stage + 1 == stage, bad, "the steps of building a graph are out of order");
    forbid_during_capture();
    body();
    graph.stage = stage;
  })};
}

Operand result() { return std::make_shared<Tensor_attributes>(Tensor_attributes{}.set_output(false)); }

std::vector<Operand> all_tensors(const Graph& graph) {
  std::vector<Operand> all = graph.tensors;
  if (graph.attention.bias) all.push_back(graph.attention.bias);
  return all;
}

std::size_t bytes_of(const Tensor_attributes& x) {
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < x.dim.size(); ++axis) last += (x.dim[axis] - 1) * x.stride[axis];
  return (last + 1) * (x.type == DataType_t::FLOAT ? 4 : 2);
}

void check_convolution(const Graph& graph) {
  const Tensor_attributes &x = *graph.tensors[0], &w = *graph.tensors[1], &y = *graph.tensors[2];
  const auto& [padding, stride, dilation] = graph.convolution;
  const std::size_t axes = padding.size();
  require((axes == 2 || axes == 3) && stride.size() == axes && dilation.size() == axes, bad,
          "a convolution has 2 or 3 axes");
  for (const Operand& each : graph.tensors) {
    require(each->dim.size() == axes + 2 && each->type == x.type, bad, "the tensors differ in rank or type");
    require(each->stride[1] == 1, unsupported, "the channels must be last in memory");
  }
  require(
      x.dim[1] % w.dim[1] == 0 && w.dim[0] % (x.dim[1] / w.dim[1]) == 0 && y.dim[0] == x.dim[0] && y.dim[1] == w.dim[0],
      bad, "the channels or the batch do not match");
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const std::int64_t room = x.dim[axis + 2] + 2 * padding[axis] - (w.dim[axis + 2] - 1) * dilation[axis] - 1;
    require(padding[axis] >= 0 && stride[axis] > 0 && dilation[axis] > 0 && room >= 0 &&
                y.dim[axis + 2] == room / stride[axis] + 1,
            bad, "the result does not have the size that the convolution gives");
  }
}

void check_attention(const Graph& graph) {
  const auto& all = graph.tensors;
  for (const Operand& each : all_tensors(graph)) {
    require(each->dim.size() == 4 && each->stride[3] == 1, unsupported,
            "a tensor needs four axes, the last with a stride of 1");
    require(each->type == (each == all[4] ? DataType_t::FLOAT : all[0]->type) && all[0]->type != DataType_t::FLOAT,
            unsupported, "the statistics are float, and the rest half or bfloat16");
    require(each == all[4] || each->stride[2] % 8 == 0, unsupported, "rows must be aligned to 16 bytes");
  }
  const Numbers &q = all[0]->dim, &k = all[1]->dim, &v = all[2]->dim;
  require(q[3] % 8 == 0 && v[3] % 8 == 0 && q[3] <= 128 && v[3] <= 128, unsupported,
          "a head's width is a multiple of 8, up to 128");
  require(q[1] % k[1] == 0 && q[1] % v[1] == 0, unsupported, "the heads of the keys must divide those of the queries");
  require(k[0] == q[0] && v[0] == q[0] && k[3] == q[3] && v[2] == k[2] &&
              all[3]->dim == Numbers{q[0], q[1], q[2], v[3]} && all[4]->dim == Numbers{q[0], q[1], q[2], 1},
          bad, "the sizes do not match");
  if (const Operand& bias = graph.attention.bias) {
    const Numbers& own = bias->dim;
    require((own[0] == 1 || own[0] == q[0]) && (own[1] == 1 || own[1] == q[1]) && own[2] == q[2] && own[3] == k[2],
            unsupported, "a bias broadcasts only along the batch and the heads");
  }
  if (graph.kind == Graph::Kind::sdpa)
    return require(graph.attention.generates_stats, bad, "the statistics were not asked for");
  require(q[2] > 1 || k[2] > 1, unsupported, "one query with one key has no gradient");
  require(all[5]->dim == all[3]->dim && all[6]->dim == q && all[7]->dim == k && all[8]->dim == v, bad,
          "a cotangent has another size than its value");
}

bool is_deselected(const Graph& graph, NumericalNote_t note) { return std::ranges::count(graph.deselected, note) > 0; }

}  // namespace
}  // namespace weft::simulator::detail::cudnn

namespace cudnn_frontend::graph {

using namespace weft::simulator::detail;
using namespace weft::simulator::detail::cudnn;

Operand Graph::conv_fprop(const Operand& x, const Operand& w, const Conv_fprop_attributes& attributes) {
  std::tie(kind, tensors, convolution) = std::tuple(Kind::fprop, std::vector{x, w, result()}, attributes);
  return tensors[2];
}

Operand Graph::conv_dgrad(const Operand& dy, const Operand& w, const Conv_dgrad_attributes& attributes) {
  std::tie(kind, tensors, convolution) = std::tuple(Kind::dgrad, std::vector{result(), w, dy}, attributes);
  return tensors[0];
}

Operand Graph::conv_wgrad(const Operand& dy, const Operand& x, const Conv_wgrad_attributes& attributes) {
  std::tie(kind, tensors, convolution) = std::tuple(Kind::wgrad, std::vector{x, result(), dy}, attributes);
  return tensors[1];
}

std::array<Operand, 2> Graph::sdpa(const Operand& q, const Operand& k, const Operand& v,
                                   const SDPA_attributes& attributes) {
  std::tie(kind, tensors, attention) = std::tuple(Kind::sdpa, std::vector{q, k, v, result(), result()}, attributes);
  return {tensors[3], tensors[4]};
}

std::array<Operand, 3> Graph::sdpa_backward(const Operand& q, const Operand& k, const Operand& v, const Operand& o,
                                            const Operand& of_o, const Operand& stats,
                                            const SDPA_backward_attributes& attributes) {
  std::tie(kind, tensors, attention) =
      std::tuple(Kind::sdpa_backward, std::vector{q, k, v, o, stats, of_o, result(), result(), result()}, attributes);
  return {tensors[6], tensors[7], tensors[8]};
}

error_t Graph::validate() {
  return advance("validate", *this, 1, [&] {
    require(kind != Kind::none && intermediate == DataType_t::FLOAT && compute == DataType_t::FLOAT, bad,
            "a graph needs an operation, which computes in float");
    std::set<std::int64_t> uids;
    for (const Operand& x : all_tensors(*this)) {
      require(!x->is_virtual && x->type != DataType_t::NOT_SET && x->dim.size() == x->stride.size() &&
                  uids.insert(x->uid).second,
              bad, "each tensor needs a type, strides and a number of its own, and a result must be an output");
    }
    kind >= Kind::sdpa ? check_attention(*this) : check_convolution(*this);
  });
}

error_t Graph::build_operation_graph(cudnnHandle_t handle) {
  return advance("build_operation_graph", *this, 2, [&] { device = live().at(handle)->device; });
}

error_t Graph::create_execution_plans(const std::vector<HeurMode_t>& modes) {
  return advance("create_execution_plans", *this, 3, [&] { require(!modes.empty(), bad, "no heuristic was named"); });
}

// The real library would accept these, and then give results that differ from run to run.
error_t Graph::check_support() {
  return advance("check_support", *this, 4, [&] {
    require(
        kind == Kind::sdpa || (kind == Kind::sdpa_backward ? attention.is_deterministic
                                                           : is_deselected(*this, NumericalNote_t::NONDETERMINISTIC)),
        bad, "it may choose a kernel that adds atomically");
  });
}

error_t Graph::build_plans() {
  return advance("build_plans", *this, 5,
                 [&] { require(device == host_thread.device, bad, "another device is current"); });
}

error_t Graph::get_workspace_size(std::int64_t& bytes) const {
  bytes = workspace_bytes;
  return {call("get_workspace_size", [&] { require(stage == 5, bad, "no plan has been built"); })};
}

error_t Graph::execute(cudnnHandle_t handle, Addresses& addresses, void* workspace) const {
  return {call("execute", [&] {
    Stream& stream = resolve(live().at(handle)->stream);
    require(stage == 5, bad, "no plan has been built");
    require(handle->device == device && stream.device == device && host_thread.device == device, bad,
            "the plan, the handle or its stream is on another device");
    const auto check_memory = [&](const void* address, std::size_t bytes) {
      require(reinterpret_cast<std::uintptr_t>(address) % 16 == 0 && reachable(address, bytes, device), bad,
              "a tensor or the workspace is not within device memory, or not aligned to 16 bytes");
    };
    for (const Operand& x : all_tensors(*this)) check_memory(addresses[x->uid], bytes_of(*x));
    check_memory(workspace, workspace_bytes);
    enqueue(stream, [graph = *this, addresses, workspace] {
      std::memset(workspace, 0xFF, workspace_bytes);
      weft::simulator::detail::cudnn::compute(graph, addresses, !is_deselected(graph, NumericalNote_t::TENSOR_CORE));
    });
  })};
}

}  // namespace cudnn_frontend::graph

using namespace weft::simulator::detail;

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return cudnn::call("cudnnCreate", [&] {
    forbid_during_capture();
    *handle = cudnn::live().add({host_thread.device});
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return cudnn::call("cudnnSetStream", [&] { cudnn::live().at(handle)->stream = stream; });
}

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_BAD_PARAM       ? "CUDNN_STATUS_BAD_PARAM"
         : status == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED"
                                                : "CUDNN_STATUS_EXECUTION_FAILED";
}
