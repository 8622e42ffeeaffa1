// A plan's launches as a reader wants them: numbered, nested in their loops and calls, and named after the layers and
// weights that they work on.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "weft/plan/describe.hpp"
#include "weft/plan/site.hpp"

namespace weft::detail {

/// As in `3.0`, for the first launch in the body of the program's launch 3.
inline std::string number_of(const PlanView& plan, const Site& site) {
  if (site.caller == nullptr) return text(site.launch - plan.main_launches().data());
  return text(number_of(plan, *site.caller), ".",
              site.launch - plan.launches_of(plan.kernel_of(*site.caller->launch)).data());
}

/// The leading parts that two paths have in common.
inline std::string_view common_path(std::string_view a, std::string_view b) {
  const auto ends_part = [](std::string_view path, std::size_t at) { return at == path.size() || path[at] == '.'; };
  std::size_t common = 0;
  for (std::size_t at = 0; at <= a.size() && at <= b.size() && (at == 0 || a[at - 1] == b[at - 1]); ++at) {
    if (ends_part(a, at) && ends_part(b, at)) common = at;
  }
  return a.substr(0, common);
}

/// Lists a loop's body once, and a call's for each call. As a template, it is compiled only where it is used.
template <class = void>
class Listing {
 public:
  struct Line {
    std::string number;
    int depth = 0;
    const Kernel* kernel = nullptr;
    const Launch* launch = nullptr;
    std::vector<Place> places;  ///< In terms of the program's bindings and workspace.
    std::string owner;          ///< The layer or weight that it belongs to, if that is known.
    std::string loop;           ///< The number of the innermost loop that it is in, if any.
  };

  explicit Listing(const PlanView& plan) : plan_(plan) {
    add(plan.main_launches(), nullptr, {});
    for (std::size_t i = 0; i < lines.size(); ++i) lines[i].owner = find_owner(i);
  }

  const Line& line_of(const Site& site) const {
    const std::string number = number_of(plan_, site);
    return *std::find_if(lines.begin(), lines.end(), [&](const Line& line) { return line.number == number; });
  }

  std::vector<Line> lines;

 private:
  void add(std::span<const Launch> routine, const Site* caller, const std::string& loop, int depth = 0) {
    for (const Launch& launch : routine) {
      const Site site{&launch, caller};
      const Kernel& kernel = plan_.kernel_of(launch);
      Line line{number_of(plan_, site), depth, &kernel, &launch, {}, {}, loop};
      for (const Place& place : plan_.places_of(launch)) line.places.push_back(resolve(plan_, site, place));
      lines.push_back(line);
      if (kernel.kind == KernelKind::body)
        add(plan_.launches_of(kernel), &site, kernel.iterations > 0 ? line.number : loop, depth + 1);
    }
  }

  /// A launch belongs to the arguments that it touches; or else to the weight whose gradient it makes; or else to
  /// whatever the call around it belongs to.
  std::string find_owner(std::size_t line) const {
    if (std::string own = name_of_arguments(lines[line].places); !own.empty()) return own;
    if (const std::string weight = name_of_arguments(updated_by(line)); !weight.empty()) return "gradient of " + weight;
    int depth = lines[line].depth;
    for (std::size_t earlier = line; earlier-- > 0;) {
      if (lines[earlier].depth >= depth) continue;
      if (lines[earlier].kernel->iterations == 0) return lines[earlier].owner;
      depth = lines[earlier].depth;
    }
    return {};
  }

  /// For each argument, what the paths of its leaves among `places` have in common. An optimizer's moments have the
  /// path of their weight at their end, and add nothing to it.
  std::string name_of_arguments(const std::vector<Place>& places) const {
    std::vector<std::vector<std::string>> paths;
    for (const Place& place : places) {
      if (place.binding == workspace_binding || place.binding >= plan_.arguments || plan_.outline->leaves == 0)
        continue;
      int leaf = place.binding;
      const auto argument = static_cast<std::size_t>(plan_.outline->descend(leaf));
      paths.resize(std::max(paths.size(), argument + 1));
      paths[argument].emplace_back(plan_.outline->children[argument].outline->path_of(leaf).view());
    }
    std::string names;
    for (const std::vector<std::string>& leaves : paths) {
      std::string_view common = leaves.empty() ? std::string_view() : leaves[0];
      for (const std::string& path : leaves) common = common_path(common, path);
      if (!common.empty() && (names.empty() || !common.ends_with(names)))
        names += text(names.empty() ? "" : ", ", common);
    }
    return names;
  }

  /// The argument of the same size that is updated by the next kernel to read this one's result, looking through
  /// collectives. It is the first such, since a model comes before its optimizer's state.
  std::vector<Place> updated_by(std::size_t line) const {
    if (lines[line].kernel->kind == KernelKind::body || lines[line].places.empty()) return {};
    Place result = lines[line].places.back();
    while (++line < lines.size()) {
      const Line& reader = lines[line];
      const auto slot = std::find_if(reader.places.begin(), reader.places.end(), [&](const Place& place) {
        return place.binding == result.binding && place.offset == result.offset;
      });
      if (reader.kernel->kind == KernelKind::body || slot == reader.places.end()) continue;
      if (slot->written) break;
      if (reader.kernel->kind != KernelKind::collective) return first_updated(reader.places, result.count);
      result = slot[1];
    }
    return {};
  }

  std::vector<Place> first_updated(const std::vector<Place>& places, Index count) const {
    std::vector<Place> first;
    for (const Place& place : places) {
      const bool fits = place.written && place.count == count && place.binding != workspace_binding &&
                        place.binding < plan_.arguments;
      if (fits && (first.empty() || place.binding < first[0].binding)) first = {place};
    }
    return first;
  }

  PlanView plan_;
};

}  // namespace weft::detail
