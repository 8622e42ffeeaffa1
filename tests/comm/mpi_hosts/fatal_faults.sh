#!/usr/bin/env bash
# Runs the faults of overlap.cpp that end a job, and checks that each does so promptly, with a failure status and a
# message. The arguments are a command that starts the program on four ranks.
set -u
# shellcheck source=tests/support/jobs.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../support/jobs.sh"
command=("$@")

# expect TEST PATTERN...
expect() {
  start_check "$1" fails "${@:2}" -- "${command[@]}" --gtest_also_run_disabled_tests --gtest_filter="*Fatal.$1"
}

expect OneIsStuckInANativeCall 'weft: .*timed out after 2000 ms in all_reduce\(sum, f32\[70000\]\).*waiting for rank 3\. '
expect OneThrowsWithACallInFlight 'weft: MPI rank 3 failed.*bad data'
finish_checks
