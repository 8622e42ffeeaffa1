// A varying value seen as shards of one whole: which replicas hold them, which rows are real, and how they fit.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "weft/gather/join.hpp"
#include "weft/replicas/local_replicas.hpp"

namespace weft {
namespace detail {

struct Shards;

}  // namespace detail

/// Which rows are real on each replica. It is made from a `Varying` of `Tensor<bool, Rows>` or of `Array<bool>`.
class RowMask {
 public:
  /// All of them.
  RowMask() = default;

  template <class Flags, Name... Axes>
  RowMask(const Varying<Flags, Axes...>& flags) : RowMask(detail::Internals{}, flags, [](bool real) { return real; }) {
    static_assert(std::is_same_v<typename Flags::value_type, bool>, "weft: a mask holds bool");
  }

  /// The rows whose entry passes `keep`.
  template <class V, class Keep>
  RowMask(detail::Internals /*key*/, const V& entries, const Keep& keep) : axes_in_(&detail::Spanned<V>::in) {
    for (const auto& copy : entries) {
      const auto& row = Array<typename V::value_type::value_type>(copy);
      if (row.shape().rank != 1) detail::fail("a mask has one axis, not the shape ", to_string(row.shape()));
      Rows& rows = copies_.emplace_back(Rows{row.size(), {}});
      for (Index i = 0; i < row.size(); ++i) {
        if (keep(row.data()[i])) rows.kept.push_back(i);
      }
    }
  }

 private:
  friend detail::Shards;

  struct Rows {
    Index count;
    std::vector<Index> kept;
  };

  bool is_given() const { return axes_in_ != nullptr; }

  std::vector<Rows> copies_;
  MeshAxes (*axes_in_)(const detail::MeshNames&) = nullptr;
};

namespace detail {

/// Replicas that hold equal copies count as one shard. This points into the value and the mask, which must outlive it.
struct Shards {
  template <class V>
  Shards(LocalReplicas local, const V& value, const RowMask& valid, int axis, std::optional<double> pad)
      : replicas(std::move(local)), axes(Spanned<V>::in(replicas.mesh)), mask(valid) {
    replicas.require_copies(value.size(), "the value");
    for (int i = 0; i < value.size(); ++i) own.push_back(manifest_of(value[i]));
    join_manifests(*this, axis, pad);
  }

  int rank_of(int shard) const { return replicas.topology.group_member(0, axes, shard); }

  /// The real rows on a local replica, or null if there is no mask.
  const Index* kept_on(int local) const { return mask.copies_.empty() ? nullptr : mask.copies_[local].kept.data(); }

  LocalReplicas replicas;
  MeshAxes axes;
  const RowMask& mask;
  std::vector<Manifest> own;    ///< For each local replica.
  std::vector<Manifest> parts;  ///< For each shard.
  std::vector<Joined> joined;   ///< For each leaf.

 private:
  /// Gathers the manifests and joins them. The comparison runs on the calling thread, outside the job, so that the
  /// strategy stays usable if it throws.
  template <class Self>
  static void join_manifests(Self& self, int axis, std::optional<double> pad) {
    if (self.mask.is_given()) {
      self.replicas.require_copies(static_cast<int>(self.mask.copies_.size()), "the mask");
      self.axes |= self.mask.axes_in_(self.replicas.mesh);
      for (int local = 0; local < self.replicas.count; ++local) {
        self.own[local].mask_rows = self.mask.copies_[local].count;
        self.own[local].kept_rows = std::ssize(self.mask.copies_[local].kept);
      }
    }
    self.replicas.run([&](int local, Communicator& link) {
      const std::vector<Manifest> all = all_gather_manifests(self.own[local], link);
      for (int shard = 0; local == 0 && shard < link.topology().group_size(self.axes); ++shard)
        self.parts.push_back(all[self.rank_of(shard)]);
    });
    self.joined = start_join(self.parts[0], axis);
    for (const Manifest& part : self.parts) self.joined = extend_join(std::move(self.joined), self.parts[0], part, pad);
  }
};

}  // namespace detail
}  // namespace weft
