// What a plan needs on a GPU whatever its addresses: its memory, its algorithms for products, and its names.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/backend/cuda/product.hpp"
#include "weft/backend/cuda/unrolled_plan.hpp"
#include "weft/plan/describe.hpp"

namespace weft::detail::cuda {

class PreparedPlan {
 public:
  explicit PreparedPlan(const Executable& code) : executable(code), unrolled(code) {
    for (const Kernel& kernel : plan().kernels) names_.push_back(describe(plan(), kernel));
    for (const Launch& launch : plan().launches) {
      const Kernel& kernel = plan().kernel_of(launch);
      const bool is_product = kernel.kind == KernelKind::product;
      if (is_product) scratch_bytes = std::max(scratch_bytes, Product::scratch_bytes(plan(), kernel));
      if (const auto own = entry_of(launch).scratch_bytes) scratch_bytes = std::max(scratch_bytes, own());
      multiplies = multiplies || is_product;
      checks += kernel.can_fail ? 1 : 0;
      collectives += kernel.kind == KernelKind::collective ? 1 : 0;
      updates = updates || launch.updates;
    }
  }

  const PlanView& plan() const { return unrolled.plan; }
  const Entry& entry_of(const Launch& launch) const { return unrolled.entries[launch.kernel]; }
  const std::string& name_of(const Launch& launch) const { return names_[launch.kernel]; }
  Index fault_bytes() const { return checks > 0 ? (checks + 1) * Index{sizeof(Fault)} : 0; }

  /// Chooses the algorithm of a product, unless an equal launch has one. `sample` is a call of it, on any contents.
  void plan_product(const Launch& launch, const Call& sample, const Blas& blas, bool tf32) {
    const auto epilogue = epilogue_of(launch);
    products_.try_emplace({launch.kernel, epilogue.has_value()}, plan(), plan().kernel_of(launch), epilogue, tf32, blas,
                          sample);
  }

  const Product& product_of(const Launch& launch) const {
    return products_.at({launch.kernel, epilogue_of(launch).has_value()});
  }

  const Executable& executable;
  UnrolledPlan unrolled;
  Index scratch_bytes = 0;
  int checks = 0;
  int collectives = 0;
  bool updates = false;
  bool multiplies = false;

 private:
  /// cuBLASLt knows nothing of the permit, and must not write over a bias that it reads.
  std::optional<Gemm::Epilogue> epilogue_of(const Launch& launch) const {
    if (checks > 0 && launch.updates) return std::nullopt;
    const auto epilogue = Gemm(plan(), plan().kernel_of(launch)).epilogue();
    if (!epilogue || epilogue->bias < 0) return epilogue;
    const Place& bias = plan().places_of(launch)[epilogue->bias];
    const Place& result = plan().places_of(launch)[epilogue->store];
    return bias.binding == result.binding && bias.offset == result.offset ? std::nullopt : epilogue;
  }

  std::vector<std::string> names_;                    ///< One for each kernel.
  std::map<std::pair<int, bool>, Product> products_;  ///< By kernel, and by whether cuBLASLt may do its epilogue.
};

}  // namespace weft::detail::cuda
