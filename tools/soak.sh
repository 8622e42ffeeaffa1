#!/usr/bin/env bash
# Long runs that must not hang, lose a checkpoint or grow in memory: those named, or all.
set -euo pipefail
root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)

known=(collectives kills pause training faults)
for run; do
  [[ " ${known[*]} " == *" $run "* ]] || { echo "weft: soak takes any of ${known[*]}, not '$run'." >&2 && exit 2; }
done
if [[ $# -eq 0 ]]; then set -- "${known[@]}"; fi

# glibc would count the blocks that a thread caches as in use.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=0

for run; do
  preset=tests program=weft_soak
  if [[ $run == collectives ]]; then preset=tsan program=weft_soak_collectives; fi
  if [[ $run == faults ]]; then program=weft_soak_job; fi
  built=$root/build/soak-$preset
  cmake -S "$root" --preset $preset -B "$built" -DWEFT_TEST_SUBSET=soak >&2
  cmake --build "$built" --target $program >&2
  command=("$built/tests/soak/$program" --gtest_filter="${run^}.*")
  if [[ $run == faults ]]; then command=("$root/tests/soak/faults.sh" "${command[0]}"); fi
  timeout --foreground --verbose --signal=KILL 30m "${command[@]}"
done
