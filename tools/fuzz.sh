#!/usr/bin/env bash
# Fuzzes the readers of files with libFuzzer, under AddressSanitizer and UndefinedBehaviorSanitizer.
set -euo pipefail
root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)
built=$root/build/fuzz

known=(npy npz safetensors index.json checkpoint configuration tfrecord example tar jpg png)
readers=() flags=()
for argument; do
  if [[ $argument == -[!-]*=* ]]; then
    flags+=("$argument")
  elif [[ " ${known[*]} " == *" $argument "* ]]; then
    readers+=("$argument")
  else
    echo "weft: fuzz takes libFuzzer's -flag=value and any of ${known[*]}, not '$argument'." >&2
    exit 2
  fi
done
if [[ ${#readers[@]} -eq 0 ]]; then readers=("${known[@]}"); fi

cmake -S "$root" --preset asan -B "$built" -DWEFT_TEST_SUBSET=fuzz >&2
cmake --build "$built" --target weft_fuzz >&2

# Some readers take files, and a disk would set their pace.
if [[ -w /dev/shm ]]; then export TEST_TMPDIR=${TEST_TMPDIR:-/dev/shm/}; fi
for reader in "${readers[@]}"; do
  corpus=$built/corpus/$reader log=$built/$reader.log
  length=2048
  if [[ $reader == tar ]]; then length=12288; fi
  mkdir -p "$corpus"
  find "$root"/tests/{io,records}/data -name "*.$reader" -exec cp {} "$corpus" \;
  if ! WEFT_FUZZ_READER=$reader "$built/tests/fuzz/weft_fuzz" -max_total_time=60 -max_len=$length -len_control=0 -timeout=10 \
    -malloc_limit_mb=64 -dict="$root/tests/fuzz/words.dict" -artifact_prefix="$built/$reader-" \
    ${flags[@]+"${flags[@]}"} "$corpus" 2>"$log"; then
    tail -n 60 "$log" >&2
    echo "weft: the $reader reader failed. $log has the whole report." >&2
    exit 1
  fi
  echo "$reader: $(grep -w DONE "$log")"
done
