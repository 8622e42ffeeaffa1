#!/usr/bin/env bash
# Runs the faults of faults_contract.cpp that end a job, and checks that each does so promptly, with a failure status
# and a message. The arguments are a command that starts the contract suite, with its --transport flag.
set -u
# shellcheck source=tests/support/jobs.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../support/jobs.sh"
command=("$@")

# expect TEST PATTERN...
expect() {
  start_check "$1" fails "${@:2}" -- "${command[@]}" --gtest_also_run_disabled_tests --gtest_filter="*Fatal.$1"
}

expect OneIsStuck 'weft: .*timed out after 2000 ms in all_reduce\(sum, f32\[4\]\).*waiting for (rank|replica) [0-9]+\. '
expect OneThrowsWhileOthersAreBusy 'weft: .*bad data'
if [[ ${command[*]} =~ --transport=(mpi|nested|nccl-mpi) ]]; then
  finish_checks # Those have short timeouts, which a crowd of processes could trip too early.
  expect OneThrows 'weft: MPI rank [0-9]+ failed.*bad data'
  expect OneIsKilled 'signal 9|Killed'
  expect OneThrowsBetweenRuns 'bad data' 'weft: an exception destroyed the strategy of MPI rank 0'
  expect OneThrowsBetweenStrategies 'bad data' 'weft: a rank exited with status 1'
  expect OneLeavesForGood 'weft: MPI rank 0 destroyed its strategy, but rank [0-9]+ called'
fi
finish_checks
