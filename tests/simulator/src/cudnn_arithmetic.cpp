// The arithmetic of the stand-in for cuDNN: plain sums in double, through each tensor's own strides.
#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "cudnn.hpp"
#include "numbers.hpp"

namespace weft::simulator::detail::cudnn {
namespace {

using cudnn_frontend::DataType_t;
using cudnn_frontend::graph::Graph;
using cudnn_frontend::graph::Numbers;
using cudnn_frontend::graph::Operand;

/// Calls `f` with each index into these `sizes`.
template <class F>
void for_each_index(const Numbers& sizes, const F& f) {
  for (Numbers at(sizes.size()); at[0] < sizes[0];) {
    f(at);
    for (std::size_t axis = at.size() - 1; ++at[axis] == sizes[axis] && axis > 0; --axis) at[axis] = 0;
  }
}

/// A tensor to read, or to sum into and then write. An axis of size 1 broadcasts.
class Array {
 public:
  Array(const Operand& tensor, const Addresses& addresses)
      : dim(tensor->dim), tensor_(*tensor), data_(addresses.at(tensor->uid)) {}

  double operator[](const Numbers& at) const {
    if (tensor_.type == DataType_t::FLOAT) return load<float>(data_, offset(at));
    return tensor_.type == DataType_t::HALF ? static_cast<float>(load<Half>(data_, offset(at)))
                                            : static_cast<float>(load<BFloat16>(data_, offset(at)));
  }

  void add(const Numbers& at, double term) { sums_[offset(at)] += term; }

  void write() {
    for_each_index(dim, [&](const Numbers& at) {
      const auto sum = static_cast<float>(sums_[offset(at)]);
      if (tensor_.type == DataType_t::FLOAT) return store(data_, offset(at), sum);
      tensor_.type == DataType_t::HALF ? store(data_, offset(at), static_cast<Half>(sum))
                                       : store(data_, offset(at), BFloat16(sum));
    });
  }

  Numbers dim;

 private:
  std::size_t offset(const Numbers& at) const {
    std::int64_t sum = 0;
    for (std::size_t axis = 0; axis < at.size(); ++axis) sum += dim[axis] == 1 ? 0 : at[axis] * tensor_.stride[axis];
    return sum;
  }

  cudnn_frontend::graph::Tensor_attributes tensor_;
  void* data_;
  std::map<std::size_t, double> sums_;
};

void convolve(const Graph& graph, std::vector<Array>& arrays, bool tf32) {
  const int wanted = graph.kind == Graph::Kind::dgrad ? 0 : graph.kind == Graph::Kind::wgrad ? 1 : 2;
  const Numbers &x = arrays[0].dim, &w = arrays[1].dim;
  const std::int64_t group_outputs = w[0] / (x[1] / w[1]);
  for_each_index(arrays[2].dim, [&](const Numbers& result) {
    for_each_index(Numbers(w.begin() + 1, w.end()), [&](const Numbers& tap) {
      Numbers at[] = {{result[0], result[1] / group_outputs * w[1] + tap[0]}, {result[1], tap[0]}, result};
      for (std::size_t axis = 0; axis + 2 < x.size(); ++axis) {
        const auto& [padding, stride, dilation] = graph.convolution;
        at[0].push_back(result[axis + 2] * stride[axis] + tap[axis + 1] * dilation[axis] - padding[axis]);
        at[1].push_back(tap[axis + 1]);
        if (at[0].back() < 0 || at[0].back() >= x[axis + 2]) return;
      }
      const auto factor = [&](int i) {
        return tf32 ? round_mantissa(static_cast<float>(arrays[i][at[i]]), 10) : arrays[i][at[i]];
      };
      arrays[wanted].add(at[wanted], factor((wanted + 1) % 3) * factor((wanted + 2) % 3));
    });
  });
  arrays[wanted].write();
}

/// A query that sees nothing gets NaN, since the documentation promises nothing for it.
void attend(const Graph& graph, std::vector<Array>& arrays, const Array* bias) {
  Array &q = arrays[0], &k = arrays[1], &v = arrays[2], &o = arrays[3], &stats = arrays[4];
  const bool is_forward = graph.kind == Graph::Kind::sdpa;
  for_each_index({q.dim[0], q.dim[1], q.dim[2]}, [&](const Numbers& row) {
    const auto query = [&](std::int64_t i) { return Numbers{row[0], row[1], row[2], i}; };
    const auto key = [&](std::int64_t j, std::int64_t i) {
      return Numbers{row[0], row[1] / (q.dim[1] / k.dim[1]), j, i};
    };
    const std::int64_t seen = graph.attention.is_causal ? std::min(row[2] + 1, k.dim[2]) : k.dim[2];
    std::vector<double> scores(seen);
    for (std::int64_t j = 0; j < seen; ++j) {
      for (std::int64_t i = 0; i < q.dim[3]; ++i) scores[j] += q[query(i)] * k[key(j, i)] * graph.attention.scale;
      if (bias != nullptr) scores[j] += (*bias)[query(j)];
    }
    const double top = std::ranges::max(scores);
    double total = 0;
    for (const double score : scores) total += std::exp(score - top);
    const double logsumexp = is_forward ? top + std::log(total) : stats[query(0)];
    if (is_forward) stats.add(query(0), logsumexp);
    for (std::int64_t j = 0; j < seen; ++j) {
      const double weight = std::exp(scores[j] - logsumexp);
      double slope = 0;
      for (std::int64_t i = 0; i < v.dim[3]; ++i) {
        is_forward ? o.add(query(i), weight * v[key(j, i)]) : arrays[8].add(key(j, i), weight * arrays[5][query(i)]);
        if (!is_forward) slope += weight * arrays[5][query(i)] * (v[key(j, i)] - o[query(i)]) * graph.attention.scale;
      }
      for (std::int64_t i = 0; !is_forward && i < q.dim[3]; ++i) {
        arrays[6].add(query(i), slope * k[key(j, i)]);
        arrays[7].add(key(j, i), slope * q[query(i)]);
      }
    }
  });
  for (std::size_t result = is_forward ? 3 : 6; result < arrays.size(); ++result) arrays[result].write();
}

}  // namespace

void compute(const Graph& graph, const Addresses& addresses, bool tf32) {
  std::vector<Array> arrays;
  for (const Operand& tensor : graph.tensors) arrays.emplace_back(tensor, addresses);
  if (graph.kind < Graph::Kind::sdpa) return convolve(graph, arrays, tf32);
  if (!graph.attention.bias) return attend(graph, arrays, nullptr);
  const Array bias(graph.attention.bias, addresses);
  attend(graph, arrays, &bias);
}

}  // namespace weft::simulator::detail::cudnn
