#!/usr/bin/env bash
# Measures the memory of a fully sharded model beside a mirrored one, and plans a step of Llama 2 7B for 64 devices.
# It fails if a figure is past the limit that docs/fully_sharded.md or docs/pipeline_parallelism.md promises.
set -euo pipefail

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)
cmake -S "$root" --preset examples -DWEFT_USE_MPI=ON -DWEFT_SHARDING_AT_FULL_SIZE=ON >&2
cmake --build "$root/build/examples" --target sharded_memory llama_plan >&2
tools=$root/build/examples/tools
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# measure RANKS [OPTION...]: prints the line of results, and keeps it in $line.
measure() {
  line=$("$root/cmake/start_ranks.sh" "$1" "$tools/sharded_memory" "${@:2}")
  echo "$line"
}
field() { [[ $line =~ $1=([0-9.]+) ]] && echo "${BASH_REMATCH[1]}"; }
require() { awk "BEGIN { exit !($1) }" || { echo "weft: $2" >&2 && exit 1; }; }

measure 4 sharded=false
mirrored=$(field peak_mb) loss=$(field last_loss)
measure 4
require "$(field peak_mb) <= 0.35 * $mirrored" "on 4 ranks, a sharded rank must peak at 35% of a mirrored one at most"
require "($(field last_loss) - $loss) ^ 2 < 1e-6" "the sharded run must end with the loss of the mirrored one"
measure 8 folder="$scratch/run"
require "$(field peak_mb) < $(field weights_mb)" "on 8 ranks, each must peak below the size of the weights"

line=$("$tools/llama_plan")
echo "$line"
require "$(field gb_per_device) < 80" "a device must need less than 80 GB for Llama"
