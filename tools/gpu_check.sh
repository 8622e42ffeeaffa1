# `./dev gpu-check`: tests and times Weft on a GPU, within a limit of time. docs/gpu_check.md describes it.
# It is part of ./dev, whose functions and folders it uses.
# shellcheck shell=bash disable=SC2154

# The stages, most valuable first, and the seconds that each may take. The last one to run has all that are left.
check_stages=(smoke tests bench sanitizer replicas compile)
stage_limit() {
  case $1 in
    smoke) echo 120 ;;
    tests | replicas) echo 200 ;;
    bench | compile) echo 240 ;;
    sanitizer) echo 60 ;;
  esac
}

# What a rehearsal allows: CPU seconds for one source, and for the whole command.
source_cpu_limit=90
whole_cpu_limit=$((6 * 60 * 16))

# gpus_needed PROGRAM: with fewer, each of its tests would skip.
gpus_needed() {
  case $1 in
    gpu_backend_suite_shard* | gpu_models_vit_mesh) echo 4 ;;
    gpu_backend_suite_collectives | gpu_backend_suite_precision | gpu_backend_suite_fully_sharded) echo 2 ;;
    *) echo 1 ;;
  esac
}

# What compute-sanitizer runs. Only memcheck gets programs that call cuBLASLt, whose kernels are slow under the others.
sanitized=(
  memcheck/gpu_smoke_{kernels,products,training}
  memcheck/gpu_backend_suite_{indexing,matmul,reductions,views}
  {racecheck,synccheck}/gpu_{smoke_kernels,backend_suite_reductions}
)
unsanitized_tests='*.LongSumsStayAccurate'

note() { echo "$*" | tee -a "$out/summary.txt"; }

# keep TITLE FILE: shows the start of a failure's output, and logs more of it.
keep() {
  local text
  text=$(echo "=== $1" && head -n 300 "$2" | cut -c 1-1000)
  echo "$text" >>"$out/log.txt"
  head -n 20 <<<"$text" | cut -c 1-300 >&2
}

# record NAME RESULT [SECONDS]
record() { echo "$stage,$1,$2,${3:-}" >>"$out/results.csv"; }

seconds_left() { echo $((deadline - SECONDS)); }

# programs PATTERN: prints the names of those that the build can make.
programs() { sed -n 's|^bin/\([A-Za-z0-9_]*\): .*|\1|p' "$built/targets.txt" | grep -E "$1" || true; }

# test_programs FEWEST MOST: prints those, beyond the smoke test's, that need so many GPUs.
test_programs() {
  local program needed
  for program in $(programs '^gpu_'); do
    needed=$(gpus_needed "$program")
    if [[ $program != gpu_smoke_* && $needed -ge $1 && $needed -le $2 ]]; then echo "$program"; fi
  done
}

# build_programs SPARE_SECONDS PROGRAM...: builds as many as it can, and leaves that long to run them.
build_programs() {
  local program failed=FAILED status=0 left spare=$1
  shift
  left=$(seconds_left)
  # Otherwise a program whose source no longer compiles would still run.
  for program; do rm -f "$built/bin/$program"; done
  # The front ends of nvcc chase pointers through gigabytes, which is quicker in huge pages.
  GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=$((64 << 20)) \
    timeout --foreground --kill-after 5 $((left > 2 * spare ? left - spare : left / 2 + 1)) \
    ninja -C "$built" -j "$jobs" -k 0 "$@" >"$scratch/build" 2>&1 || status=$?
  if [[ $status -eq 124 || $status -eq 137 ]]; then failed="TIMED OUT"; fi
  if [[ $status -ne 0 ]]; then
    grep -E '^(FAILED|ninja):|error|undefined|Killed' "$scratch/build" >"$scratch/errors" || true
    keep "$stage: the build" "$scratch/errors"
    cut -c 1-1000 "$scratch/build" | tail -n 1000 >>"$out/log.txt"
  fi
  for program; do [[ -x $built/bin/$program ]] || record "build/$program" "$failed"; done
}

# run_check NAME COMMAND...: runs a GoogleTest program, and records how it ends.
run_check() {
  local name=$1 result status=0 start=$SECONDS left output
  left=$(seconds_left)
  [[ $left -gt 0 ]] || { record "$name" "TIMED OUT" && return; }
  output=$(mktemp -p "$scratch")
  timeout --kill-after 3 $((left < test_limit ? left : test_limit)) "${on_device[@]}" "${@:2}" </dev/null >"$output" 2>&1 ||
    status=$?
  case $status in
    124 | 137) result="TIMED OUT" ;;
    77) result=skipped ;;
    *) result=FAILED ;;
  esac
  if [[ $status -eq 0 ]] && grep -q '^\[  SKIPPED \]' "$output"; then result=skipped; fi
  if [[ $status -eq 0 ]] && grep -q '^\[  PASSED  \] [1-9]' "$output"; then result=passed; fi
  record "$name" "$result" $((SECONDS - start))
  [[ $result == passed || $result == skipped ]] || keep "$stage: $name: $result, with status $status" "$output"
}

# start_check MOST_AT_ONCE NAME COMMAND...
start_check() {
  while [[ $(jobs -pr | wc -l) -ge $1 ]]; do wait -n || true; done
  run_check "${@:2}" &
}

# run_each_test MOST_AT_ONCE PROGRAM...: gives each test a process, since a fault on a GPU lasts as long as its process.
run_each_test() {
  local program test
  for program in "${@:2}"; do
    [[ -x $built/bin/$program ]] || continue
    if $rehearse && [[ $program == *cudnn ]]; then record "$program" "not run" && continue; fi
    if ! timeout "$test_limit" "${on_device[@]}" "$built/bin/$program" --gtest_list_tests >"$scratch/list" 2>&1; then
      record "start/$program" FAILED
      keep "$stage: $program does not start" "$scratch/list"
      continue
    fi
    while read -r test; do
      start_check "$1" "$test" "$built/bin/$program" --gtest_filter="$test"
    done < <(awk '/^[^ ]+[.]( |$)/ { suite = $1 } /^  / { print suite $1 }' "$scratch/list")
  done
  wait
}

stage_smoke() {
  local chosen
  mapfile -t chosen < <(programs '^gpu_smoke_')
  build_programs 15 "${chosen[@]}"
  run_each_test "$jobs" "${chosen[@]}"
}

stage_tests() {
  local chosen
  mapfile -t chosen < <(test_programs 1 1)
  [[ " ${chosen[*]} " == *"cudnn "* ]] || record "cuDNN or its front end was not found" skipped
  build_programs 30 "${chosen[@]}"
  run_each_test "$jobs" "${chosen[@]}"
}

stage_replicas() {
  local chosen count
  [[ $gpus -gt 1 ]] || { record "this needs 2 GPUs or more" skipped && return; }
  mapfile -t chosen < <(test_programs 2 "$gpus")
  build_programs 40 contract_gpu "${chosen[@]}"
  run_each_test 2 "${chosen[@]}"
  for count in 2 4; do
    [[ -x $built/bin/contract_gpu && $count -le $gpus ]] || continue
    run_check "contract/nccl:$count" "$built/bin/contract_gpu" --transport="nccl:$count"
  done
}

stage_sanitizer() {
  local chosen run
  $rehearse || have compute-sanitizer || { record "compute-sanitizer is not on PATH" skipped && return; }
  mapfile -t chosen < <(printf '%s\n' "${sanitized[@]#*/}" | sort -u)
  build_programs 20 "${chosen[@]}"
  for run in "${sanitized[@]}"; do
    [[ -x $built/bin/${run#*/} ]] || continue
    if $rehearse; then
      record "$run" "not run"
    else
      # Tests provoke failed calls on purpose, such as an allocation that is too large.
      start_check "$jobs" "$run" compute-sanitizer --tool "${run%/*}" --error-exitcode 1 --report-api-errors no \
        "$built/bin/${run#*/}" --gtest_brief=1 --gtest_filter="-$unsanitized_tests"
    fi
  done
  wait
}

# race PEER...: times Weft beside them. The first one fills its cache of compiled code while nvcc works.
race() {
  local chosen status=0 driver=("$python" "$root/benchmarks/peers/gpu.py" "$built/bin" "$@")
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    { record "this needs python3 3.11 or later" skipped && return; }
  if $rehearse; then driver+=(--interpreter "$interpreter"); fi
  export JAX_COMPILATION_CACHE_DIR=$built/jax-cache TORCHINDUCTOR_CACHE_DIR=$built/inductor-cache
  "${driver[@]}" --warm --seconds $(($(seconds_left) / 2)) 2>>"$out/log.txt" &
  mapfile -t chosen < <(programs '^weft_gpu_')
  build_programs 60 "${chosen[@]}"
  wait
  # The driver keeps to its own limit, so the outer one is a last resort.
  timeout --foreground --kill-after 3 $(($(seconds_left) > 0 ? $(seconds_left) + 12 : 12)) "${driver[@]}" \
    --seconds "$(seconds_left)" --stage "$stage" --out "$out" 2>>"$out/log.txt" || status=$?
  [[ $status -eq 0 ]] || record "the driver ended with status $status" FAILED
}

stage_bench() { race jax pytorch; }

stage_compile() {
  "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))' ||
    { record "python3 has no PyTorch" skipped && return; }
  race torch.compile
}

# Prints the current stage's verdict, with the count of each result and the reason if it was skipped.
stage_verdict() {
  awk -F, -v stage="$stage" '
    $1 == stage { ++count[$3]; ++all; last = $2 }
    END {
      verdict = count["FAILED"] || !all ? "FAILED" : count["TIMED OUT"] ? "TIMED OUT" : \
                count["passed"] ? "passed" : count["not run"] ? "not run" : "skipped"
      printf "%-10s %-9s passed=%d failed=%d timed_out=%d skipped=%d not_run=%d%s", stage, verdict, count["passed"],
        count["FAILED"], count["TIMED OUT"], count["skipped"], count["not run"], all == 1 && !count["passed"] ? " (" last ")" : ""
    }' "$out/results.csv"
}

configure_check() {
  local launcher="$root/tools/timed_compile.sh;$built/sources.csv" options=()
  if [[ -f $bundle/targets.cmake ]]; then
    options+=(-DCMAKE_PROJECT_weft_INCLUDE="$bundle/targets.cmake" -DWEFT_USE_CONDA=OFF)
  else
    options+=(-UCMAKE_PROJECT_weft_INCLUDE)
  fi
  if [[ ${CXX:-} ]]; then options+=(-DCMAKE_CUDA_HOST_COMPILER="$CXX"); fi
  # The interpreter reads the PTX from the program itself, and has no cuDNN.
  if $rehearse; then options+=(-DCMAKE_CUDA_FLAGS=--compress-mode=none -DWEFT_PROGRAMS_USE_CUDNN=OFF); fi
  cmake -S "$root" --preset gpu-check -B "$built" -G Ninja "${options[@]}" -DCMAKE_CUDA_ARCHITECTURES="$architecture" \
    -DWEFT_NVIDIA_PACKAGES="$(nvidia_packages)" -DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER="$launcher" \
    -DCMAKE_{RUNTIME,LIBRARY}_OUTPUT_DIRECTORY="$built/bin" &&
    ninja -C "$built" -t targets all >"$built/targets.txt" &&
    if $rehearse; then ninja -C "$built" -j "$jobs" weft_ptx_runtime; fi
}

# Writes the latest compilation of each object in this build, costliest first.
report_sources() {
  [[ -f $built/sources.csv ]] || return 0
  {
    echo source,cpu_seconds,seconds,status,object
    tac "$built/sources.csv" | awk -F, -v root="$root/" \
      '!seen[$5]++ { print index($0, root) == 1 ? substr($0, length(root) + 1) : $0 }' | LC_ALL=C sort -t, -k2,2nr
  } >"$out/sources.csv"
}

# Fails if a source, or all that this shell has started, took more CPU time than a rehearsal allows.
check_cpu_time() {
  times >"$scratch/times"
  LC_ALL=C awk -F, -v each=$source_cpu_limit -v limit=$whole_cpu_limit '
    NR == FNR { gsub(/,/, "."); split($0, t, /[ms ]+/); whole += 60 * (t[1] + t[3]) + t[2] + t[4]; next }
    FNR == 1 { next }
    FNR == 2 { printf "The costliest source is %s, at %.0f CPU seconds.\n", $1, $2 }
    { sources += $2; ++count }
    $2 > each { printf "FAILED: %s took %.0f CPU seconds, and may take %d. Split it.\n", $1, $2, each; failed = 1 }
    END {
      printf "This build has compiled %d sources in %.1f CPU minutes.\n", count, sources / 60
      printf "This run took %.1f CPU minutes in all, and may take %d.\n", whole / 60, limit / 60
      if (whole > limit || sources > limit) { print "FAILED: that is too long."; failed = 1 }
      exit failed
    }' "$scratch/times" "$out/sources.csv" | tee -a "$out/summary.txt"
}

# start_rehearsal ARGUMENT...: fetches what is needed, and then starts the command again with no network.
start_rehearsal() {
  local isolated=(unshare --net)
  [[ $EUID -eq 0 ]] || isolated+=(--map-root-user)
  "${isolated[@]}" true || fail "a rehearsal runs with no network, and \`${isolated[*]}\` is refused here."
  make_bundle >&2
  install_peers "$deps/peers"
  if [[ ! ${CXX:-} ]]; then
    conda_install "$deps/gxx-13" gxx=13 || fail "g++ 13 could not be installed. Install micromamba, or set CXX."
    export CXX=$deps/gxx-13/bin/g++
  fi
  WEFT_REHEARSAL_IS_OFFLINE=1 exec "${isolated[@]}" "$root/dev" gpu-check "$@"
}

gpu_check() {
  local argument stages=() rehearse=false out="" seconds=570
  for argument; do
    case $argument in
      --rehearse) rehearse=true ;;
      out=?*) out=${argument#*=} ;;
      seconds=*) seconds=${argument#*=} ;;
      *)
        [[ $argument != *" "* && " ${check_stages[*]} " == *" $argument "* ]] ||
          fail "gpu-check has no stage or option '$argument'. Its stages are: ${check_stages[*]}"
        [[ " ${stages[*]} " == *" $argument "* ]] || stages+=("$argument")
        ;;
    esac
  done
  [[ $seconds =~ ^[1-9][0-9]{0,5}$ ]] || fail "option seconds takes a whole number from 1, not '$seconds'."
  have nvcc || fail "nvcc is not on PATH. The CUDA back end needs the CUDA toolkit."
  find_tools
  have ninja || fail "gpu-check needs ninja."

  local jobs=$CMAKE_BUILD_PARALLEL_LEVEL on_device=(env WEFT_REQUIRE_GPU=1) architecture built gpus machine python
  local interpreter="" slowdown=1
  if $rehearse; then
    [[ ${WEFT_REHEARSAL_IS_OFFLINE:-} ]] || start_rehearsal "$@"
    built=$root/build/gpu-rehearsal python=$deps/peers/bin/python architecture=90 gpus=1 slowdown=30
    machine="A rehearsal on the PTX interpreter. Nothing here ran on a GPU."
    interpreter=$built/bin/libweft_ptx_runtime.so
    export WEFT_SIMULATED_GPUS=$gpus
    on_device+=(LD_PRELOAD="$interpreter")
    # Only a build from nothing shows what the whole command costs.
    if [[ ${#stages[@]} -eq 0 ]]; then rm -rf "$built"; fi
  else
    architecture=$(gpu_architecture) ||
      fail "gpu-check needs a GPU, and nvidia-smi finds none. Nothing was checked. --rehearse needs no GPU."
    built=$root/build/gpu-check python=python3
    machine=$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader)
    gpus=$(wc -l <<<"$machine")
  fi
  if [[ ${#stages[@]} -eq 0 ]]; then stages=("${check_stages[@]}"); fi

  out=${out:-$built/results}
  mkdir -p -- "$out" || fail "the folder $out cannot be made."
  out=$(cd -- "$out" >/dev/null && pwd)
  local scratch=$built/scratch
  rm -rf "$scratch" "$out"/{summary.txt,timings.csv,sources.csv}
  mkdir -p "$scratch"
  : >"$out/log.txt"
  echo stage,check,result,seconds >"$out/results.csv"
  note "$machine"
  note "$cores cores; $("${CXX:-c++}" --version | sed -n 1p); nvcc $(nvcc --version | sed -n 's/.*, V//p')"

  configure_check >"$scratch/configure" 2>&1 || {
    tee -a "$out/log.txt" <"$scratch/configure" | tail -n 40 >&2
    note "FAILED to configure the build. Nothing was checked."
    return 1
  }

  local stage start deadline verdict verdicts=() failures=0 end=$((seconds * slowdown)) test_limit=$((60 * slowdown))
  for stage in "${stages[@]}"; do
    start=$SECONDS deadline=$((SECONDS + $(stage_limit "$stage") * slowdown))
    if [[ $deadline -gt $end || $stage == "${stages[-1]}" ]]; then deadline=$end; fi
    if [[ $deadline -gt $start ]]; then
      # Bash ignores `set -e` inside a command whose status is tested, so the stage is waited for instead.
      "stage_$stage" &
      wait $! || record "the stage ended with status $?" FAILED
    else
      record "no time was left" "TIMED OUT"
    fi
    verdict="$(stage_verdict) in $((SECONDS - start)) s"
    note "$verdict"
    verdicts+=("$verdict")
    if [[ $verdict == *FAILED* || $verdict == *"TIMED OUT"* ]]; then failures=$((failures + 1)); fi
    report_sources
  done
  printf '%s\n' "" "${verdicts[@]}"
  if $rehearse; then check_cpu_time || failures=$((failures + 1)); fi
  echo "The results are in $out."
  [[ $failures -eq 0 ]]
}
