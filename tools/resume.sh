#!/usr/bin/env bash
# Kills a run of the example imagenet after its first checkpoint. It must end with the bytes of one that is not killed.
set -euo pipefail
cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."

fail() { echo "weft: $*" >&2; exit 1; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

options=(steps=60 checkpoint_interval=10 keep_checkpoints=9 cache=0.01)
./dev run imagenet "${options[@]}" model_dir="$scratch/whole" | tail -n 1 | tee "$scratch/result"
[[ $(<"$scratch/result") =~ top1=0\.[2-9].*top5=.*examples_per_second=.*input_wait= ]] ||
  fail "60 steps of imagenet must end with its results, and an accuracy of 20% or more"
./dev run imagenet "${options[@]}" model_dir="$scratch/killed" &
run=$!
while [[ ! -e $scratch/killed/step-10 ]] && kill -0 $run; do sleep 0.01; done
kill -KILL $run
wait $run || true
./dev run imagenet "${options[@]}" model_dir="$scratch/killed" threads=3 | tee "$scratch/result"
grep -q '^resumed from step [1-5]0$' "$scratch/result" || fail "the killed run of imagenet must resume"
diff -r "$scratch"/{whole,killed}/step-60
