#!/usr/bin/env bash
# Builds and runs the kernel tests for each vector instruction set, or for those named.
set -euo pipefail

usage() {
  cat <<'END'
usage: ./dev isa [sse2] [avx2] [avx512] [neon]
Tests the instruction sets named, or all. NEON runs under qemu-user; any other that this processor lacks is only compiled.
END
}

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)

fail() { echo "weft: $*" >&2; exit 2; }

# describe ISA: sets `machine`, `march`, and `features` as /proc/cpuinfo names them.
describe() {
  case $1 in
    sse2) machine=x86_64 march=x86-64 features=(sse2) ;;
    avx2) machine=x86_64 march=x86-64-v3 features=(avx2 fma f16c bmi2) ;;
    avx512) machine=x86_64 march=x86-64-v4 features=(avx512{f,bw,cd,dq,vl}) ;;
    neon) machine=aarch64 march=armv8-a features=(asimd) ;;
    *) fail "there is no instruction set named '$1'. There are: sse2 avx2 avx512 neon" ;;
  esac
}

is_native() { [[ $machine == "$(uname -m)" ]]; }
is_emulated() { ! is_native && [[ $machine == aarch64 ]]; }
processor_can() {
  local feature
  for feature in "${features[@]}"; do grep -qw "$feature" /proc/cpuinfo || return; done
}

# require ISA PROGRAM PACKAGE
require() { command -v "$2" >/dev/null || fail "$1 needs $2. On Debian, install $3."; }

# check ISA: sets `outcome`.
check() {
  local built=$root/build/isa-$1 emulator=()
  local options=(-DCMAKE_CXX_FLAGS="-O2 -march=$march" -DWEFT_USE_CONDA=ON -DWEFT_EIGEN_VERSION="${WEFT_EIGEN_VERSION:-}")
  is_native || options+=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$machine"
    -DCMAKE_C_COMPILER="$machine-linux-gnu-gcc" -DCMAKE_CXX_COMPILER="$machine-linux-gnu-g++")
  if is_emulated; then emulator=("qemu-$machine" -L "/usr/$machine-linux-gnu"); fi

  if ! { cmake -S "$root/tools/isa" -B "$built" "${options[@]}" && cmake --build "$built"; } >&2; then
    outcome="FAILED to build"
  elif ! is_emulated && ! processor_can; then
    outcome="compiled, but not run: this processor lacks it"
  elif "${emulator[@]}" "$built/kernel_tests" --gtest_brief=1 >&2; then
    outcome="passed${emulator[0]:+ under ${emulator[0]}}"
  else
    outcome=FAILED
  fi
}

[[ $# -gt 0 ]] || set -- sse2 avx2 avx512 neon
for isa; do
  if [[ $isa == --help || $isa == -h ]]; then usage && exit; fi
  describe "$isa"
  is_native || require "$isa" "$machine-linux-gnu-g++" "g++-${machine/_/-}-linux-gnu"
  if is_emulated; then require "$isa" "qemu-$machine" qemu-user; fi
done

summary=""
for isa; do
  describe "$isa"
  check "$isa"
  summary+="$isa: $outcome"$'\n'
done
printf %s "$summary"
[[ $summary != *FAILED* ]]
