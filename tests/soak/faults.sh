#!/usr/bin/env bash
# Trains one run through a series of faults, on threads and over MPI. It must end with the weights of a run that had
# none. The argument is the program built from job.cpp.
set -euo pipefail
root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." >/dev/null && pwd)
program=$1
rounds=6
scratch=$(mktemp -d)
pids=()
trap 'kill -KILL "${pids[@]}" 2>/dev/null || true; rm -rf "$scratch"' EXIT
RANDOM=1

fail() { echo "$transport: $*" >&2 && cat "$scratch"/*.log >&2 && exit 1; }

# job NAME OPTION...: runs it on the folder `run`, with its output in NAME.log.
job() {
  local launch=("$program")
  if [[ $transport == mpi ]]; then launch=("$root/cmake/start_ranks.sh" 2 "$program" mpi=true); fi
  timeout -k 5 120 "${launch[@]}" "pids=$scratch/$1.pids" "loop.model_dir=$run" loop.steps=100000000 "${@:2}" \
    >"$scratch/$1.log" 2>&1
}

newest() { find "$run" -name shard-0.safetensors -printf '%h\n' 2>/dev/null | sed -n 's|.*/step-||p' | sort -n | tail -n 1; }

await_checkpoint() {
  local before
  before=$(newest || true)
  while [[ $(newest || true) -le $before ]]; do
    kill -0 "$running" 2>/dev/null || fail "the job ended where it should have gone on"
    sleep 0.05
  done
}

start() {
  rm -f "$scratch/main.pids"
  job main dawdle=true 2>/dev/null &
  running=$!
  await_checkpoint
  mapfile -t pids <"$scratch/main.pids"
}

a_moment() { sleep "0.$(printf %03d $((RANDOM % 200)))"; }

# The job's timeout is 2 s.
suspension() {
  kill -STOP "${pids[@]}"
  sleep 3
  kill -CONT "${pids[@]}"
  await_checkpoint
}

second_job() {
  ! job second || fail "a second job was let in"
  grep -q 'in use by another job' "$scratch/second.log" || fail "the second job did not say why it ended"
  await_checkpoint
}

sigterm() {
  kill -TERM "${pids[-1]}"
  wait "$running" || fail "SIGTERM did not end the job cleanly"
}

sigkill() {
  kill -KILL "${pids[0]}"
  ! wait "$running" 2>/dev/null || fail "a killed job reported success"
}

nan() {
  ! job nan poison=true || fail "a NaN went unnoticed"
  [[ $(grep -cE 'diverged: model\.[a-z.]+ holds NaN at step [0-9]+' "$scratch/nan.log") -eq ${#pids[@]} ]] ||
    fail "not every process named the leaf and the step"
}

for transport in threads mpi; do
  run=$scratch/$transport
  for ((round = 0; round < rounds; ++round)); do
    start
    for fault in suspension second_job; do a_moment && $fault; done
    a_moment
    if ((round % 2 == 0)); then sigterm; else sigkill; fi
    nan
  done
  pids=()
  target=$(($(newest) + 100))
  job main loop.steps=$target || fail "the run could not be finished"
  run=$run-undisturbed
  job undisturbed loop.steps=$target loop.checkpoint_interval=0 || fail "the undisturbed run failed"
  [[ $(grep weights= "$scratch/main.log") == $(grep "step=$target weights=" "$scratch/undisturbed.log") ]] ||
    fail "the faults changed the result"
  echo "$transport: $rounds suspensions, second jobs, stops and NaNs in $target steps, and the same weights as with none"
done
