#!/usr/bin/env bash
# Checks that each fault of nccl_mpi_faults.cpp ends the job with its message, long before any default timeout.
# Usage: nccl_mpi_faults.sh COMMAND..., where the command starts that program as 2 MPI processes.
set -u
# shellcheck source=tests/support/jobs.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../support/jobs.sh"
command=("$@")

# expect FAULT OUTCOME PATTERN
expect() { start_check "$@" -- "${command[@]}" "$1"; }

expect absent fails "timed out after 2000 ms"
finish_checks # A crowd of processes could trip that timeout too early.
expect none succeeds "total 625"
expect index fails "MPI rank 1 failed, so the job ends: weft: index 7 at position 0 is out of range"
expect throws fails "MPI rank 1 failed, so the job ends: the disk is full"
expect throws-in-step fails "MPI rank 1 failed, so the job ends: the disk is full"
expect network fails "NCCL failed on replica 3"
expect killed fails "Killed"
finish_checks
