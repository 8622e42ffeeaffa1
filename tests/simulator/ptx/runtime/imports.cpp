#include "imports.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <fstream>
#include <string_view>

namespace weft::simulator::ptx {
namespace {

template <class T>
std::vector<T> read_array(std::ifstream& file, std::size_t offset, std::size_t bytes) {
  std::vector<T> values(bytes / sizeof(T));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes));
  return values;
}

/// The undefined symbols in the dynamic symbol table of an ELF file.
std::vector<std::string> imports_of(const char* path) {
  std::ifstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path, std::ios::binary);
  const Elf64_Ehdr header = read_array<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr)).front();
  const std::vector sections = read_array<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  std::vector<std::string> imports;
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_DYNSYM) continue;
    const Elf64_Shdr& strings = sections.at(table.sh_link);
    const std::vector names = read_array<char>(file, strings.sh_offset, strings.sh_size);
    for (const Elf64_Sym& symbol : read_array<Elf64_Sym>(file, table.sh_offset, table.sh_size)) {
      if (symbol.st_shndx == SHN_UNDEF) imports.emplace_back(&names.at(symbol.st_name));
    }
  }
  return imports;
}

bool belongs_to_nvidia(std::string_view name) {
  // The driver's own functions are named like cuInit.
  if (name.size() > 2 && name.starts_with("cu") && name[2] >= 'A' && name[2] <= 'Z') return true;
  const auto prefixes = {"cuda", "__cuda", "cublas", "cudnn", "cusolver", "nccl"};
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// Where the executable or library that holds `address` is loaded, or null.
const void* object_holding(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

}  // namespace

std::vector<std::string> missing_stand_ins() {
  const void* this_library = object_holding(reinterpret_cast<const void*>(&imports_of));
  std::vector<std::string> missing = imports_of("/proc/self/exe");
  std::erase_if(missing, [&](const std::string& name) {
    return !belongs_to_nvidia(name) || object_holding(dlsym(RTLD_DEFAULT, name.c_str())) == this_library;
  });
  return missing;
}

}  // namespace weft::simulator::ptx
