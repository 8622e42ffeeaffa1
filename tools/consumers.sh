#!/usr/bin/env bash
# Uses Weft from outside, in each way that docs/install.md and docs/interop.md describe. `consumers.sh PART...` runs some.
set -euo pipefail

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)
work=$root/build/consumers
prefix=$work/prefix
# The last two run only when they are named: one needs PyTorch, and the other takes minutes.
all_parts=(installed archive fetched plain numpy torch headers)
parts=("${all_parts[@]:0:5}")

fail() { echo "weft: $*" >&2; exit 2; }
need() { command -v "$1" >/dev/null || fail "$2 needs $1, which is not on PATH. To do without, name the other parts."; }

# consume NAME CMAKE_OPTION...: builds tools/consumer, which must then have one test, and pass it.
consume() {
  cmake -S "$root/tools/consumer" -B "$work/$1" --log-level=WARNING -Werror=dev "${@:2}"
  cmake --build "$work/$1"
  [[ $(ctest --test-dir "$work/$1" --show-only) == *"Total Tests: 1" ]] || fail "Weft added tests to its parent."
  ctest --test-dir "$work/$1" --output-on-failure
}

# compile ARGUMENT...: the command of docs/install.md.
compile() {
  g++ -std=c++20 -pthread -fconstexpr-ops-limit=2147483647 -fconstexpr-loop-limit=2147483647 -fconstexpr-depth=1024 \
    -isystem "$prefix/include" -isystem "$prefix/share/weft/eigen" -isystem "$prefix/share/weft/pfr" "$@"
}

# With another compiler than the one that installed it, if there is one.
part_installed() {
  need mpicxx installed
  CXX=$(type -P clang++-19 || type -P c++) consume installed -DCMAKE_PREFIX_PATH="$prefix" -DWITH_OPT_IN=ON
}

# nvcc's host code is scalar, and the other source's is as wide as this machine allows.
part_archive() {
  need nvcc archive
  cmake --build "$work/weft" --target package
  mkdir "$work/unpacked elsewhere"
  tar -xzf "$work"/weft/weft-*.tar.gz -C "$work/unpacked elsewhere" --strip-components=1
  consume archive -DCMAKE_PREFIX_PATH="$work/unpacked elsewhere" -DWITH_NVCC=ON -DCMAKE_CUDA_ARCHITECTURES=80-virtual \
    -DCMAKE_CXX_FLAGS=-march=native
}

# From a repository of the working tree, so that changes need not be committed first.
part_fetched() {
  local git=(git --git-dir="$work/weft.git" --work-tree="$root")
  git init --quiet --bare --initial-branch=main "$work/weft.git"
  "${git[@]}" -C "$root" add CMakeLists.txt cmake include tests examples benchmarks tools
  "${git[@]}" -c user.name=weft -c user.email= commit --quiet --no-gpg-sign --message "The working tree"
  consume fetched -DWEFT_REPOSITORY="file://$work/weft.git"
  cmake --install "$work/fetched" --prefix "$work/fetched/prefix"
  [[ ! $(find "$work/fetched/prefix" -type f ! -name consumer.cmake) ]] || fail "Weft added to its parent's install."
}

part_plain() {
  compile "$root/tools/consumer/main.cpp" -o "$work/plain"
  "$work/plain"
}

# exchange_with MODULE PYTHON...: uses the first of those interpreters that has the module.
exchange_with() {
  local python library=$work/libdlpack_peer.so
  for python in "${@:2}" python3; do
    "$python" -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))" 2>/dev/null || continue
    [[ -f $library ]] ||
      compile -isystem "$prefix/share/weft/dlpack" -shared -fPIC "$root/tools/dlpack_peer.cpp" -o "$library"
    "$python" "$root/tools/check_dlpack.py" "$library" "$1"
    return
  done
  fail "this needs a python3 that has $1."
}

part_numpy() { exchange_with numpy "$root/.deps/python-lint/bin/python" "$root/.deps/peers/bin/python"; }
part_torch() { exchange_with torch "$root/.deps/peers/bin/python"; }

part_headers() {
  need clang++-19 headers
  need mpicxx headers
  local flags folder
  read -ra flags <<<"$(mpicxx --showme:compile)"
  for folder in "$prefix"/share/weft/* "$root/tests/simulator/include"; do flags+=(-isystem "$folder"); done
  python3 "$root/tools/check_headers.py" "$root/include" clang++-19 -std=c++20 -DOMPI_SKIP_MPICXX "${flags[@]}"
}

for part; do
  [[ " ${all_parts[*]} " == *" $part "* ]] || fail "there is no part named $part. There are: ${all_parts[*]}"
done
if [[ $# -gt 0 ]]; then parts=("$@"); fi

rm -rf "$work"
cmake -S "$root" -B "$work/weft" --log-level=WARNING -DWEFT_USE_DLPACK=ON -DWEFT_USE_RECORDS=ON
cmake --install "$work/weft" --prefix "$prefix" >/dev/null
for part in "${parts[@]}"; do
  echo "--- $part"
  "part_$part"
done
echo "Passed: ${parts[*]}"
