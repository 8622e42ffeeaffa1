# Checks how jobs end, several at a time, since one that fails spends seconds waiting for its ranks to go.
# shellcheck shell=bash

checks=()
failures=0

# judge NAME OUTCOME PATTERN... -- COMMAND...
judge() {
  local name=$1 outcome=$2 patterns=() pattern folder output seen problem=
  shift 2
  while [[ $1 != -- ]]; do patterns+=("$1") && shift; done
  # Open MPI's launchers race to make and remove one folder in TMPDIR.
  folder=$(mktemp -d)
  # Every timeout and sleep that a job does not mean to reach is longer than this.
  output=$(TMPDIR=$folder timeout -k 5 40 "${@:2}" 2>&1)
  case $? in
    0) seen=succeeds ;;
    124) seen=hangs ;;
    *) seen=fails ;;
  esac
  rm -rf "$folder"
  [[ $seen == "$outcome" ]] || problem="it $seen"
  [[ $output != *simulator:* ]] || problem+="${problem:+, and }the simulator complains"
  for pattern in "${patterns[@]}"; do
    grep -qE -- "$pattern" <<<"$output" || problem+="${problem:+, and }it does not print /$pattern/"
  done
  printf '%s: %s\n%s' "$name" "${problem:-ok}" "${problem:+$output$'\n'}"
  [[ ! $problem ]]
}

# Starts `judge` with these arguments.
start_check() {
  judge "$@" &
  checks+=($!)
}

# Waits for the checks, and fails if any so far has.
finish_checks() {
  local check
  for check in "${checks[@]}"; do wait "$check" || failures=$((failures + 1)); done
  checks=()
  ((failures == 0))
}
