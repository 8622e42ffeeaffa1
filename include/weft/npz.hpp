// NumPy's .npz files, plain or compressed. It is apart from io.hpp because it needs zlib: link weft::npz.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "weft/io.hpp"
#include "weft/io/npz_archive.hpp"

namespace weft::io {

/// An open .npz file, whose entries have the names that `np.load` gives them. Each read inflates one whole entry and
/// verifies its checksum.
class Npz : public detail::ArrayFile {
 public:
  explicit Npz(const std::filesystem::path& path) : ArrayFile(path) {
    const auto archive = std::make_shared<const detail::NpzArchive>(map(path), path.string());
    entries_ = archive->list();
    unpack_ = [archive](std::string_view name) { return archive->unpack(name); };
  }
};

/// Loads in place, as `load_safetensors` does. Entries that no leaf takes are not inflated.
template <class Tree>
void load_npz(const std::filesystem::path& path, Tree& tree, const LoadOptions& options = {}) {
  Npz(path).load(tree, options);
}

/// Loads into a new `Tree` on the host.
template <class Tree>
Tree load_npz(const std::filesystem::path& path, const LoadOptions& options = {}) {
  Tree tree{};
  Npz(path).load(tree, options);
  return tree;
}

}  // namespace weft::io
