# `./dev bench`: builds and runs the suites of benchmarks. It is part of ./dev, whose functions and folders it uses.
# shellcheck shell=bash disable=SC2154

scripts=$root/benchmarks/peers

# bench_compute BACKEND PEERS TARGET [ARGUMENT...]
bench_compute() {
  local command=() preset=benchmarks
  if [[ $1 == cuda ]]; then
    preset=gpu
    build_for_gpu "$preset" "$3" -DWEFT_USE_MPI=OFF
  else
    build "$preset" "$3" -DWEFT_USE_MPI=OFF
    if $2; then
      cmake --build "$root/build/$preset" --target weft_eigen_peer >&2
      install_peers "$deps/peers"
      command=("$deps/peers/bin/python" "$scripts/compute.py")
    fi
  fi
  command+=("$root/build/$preset/benchmarks/$3" "${@:4}")
  TORCHINDUCTOR_CACHE_DIR=$deps/peers/inductor-cache "${command[@]}"
}

# bench_collectives PEERS [ARGUMENT...]
bench_collectives() {
  local command=("$start_ranks" 2)
  find_mpi "timing the collectives, which \`./dev bench compute\` leaves out,"
  build benchmarks weft_collectives -DWEFT_USE_MPI=ON
  if $1; then
    install_peers "$deps/peers"
    command=("$deps/peers/bin/python" "$scripts/collectives.py")
  fi
  "${command[@]}" "$root/build/benchmarks/benchmarks/weft_collectives" "${@:2}"
}

# recent_python PURPOSE: prints a Python for the scripts that need no package.
recent_python() {
  local python=$deps/peers/bin/python
  [[ -x $python ]] || python=python3
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "$1 needs Python 3.11 or later."
  echo "$python"
}

find_simgrid() {
  have smpirun && return
  if ((EUID == 0)) && have apt-get; then
    echo "Installing libsimgrid-dev with apt" >&2
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends libsimgrid-dev; } >&2 &&
      return
  fi
  fail "simulating a cluster needs SimGrid, and smpirun is not on PATH. On Debian: apt-get install libsimgrid-dev"
}

# bench_scale [ARGUMENT...]
bench_scale() {
  local python
  python=$(recent_python "simulating a cluster")
  find_simgrid
  build benchmarks weft_scale -DWEFT_USE_MPI=OFF -DWEFT_SIMGRID_PREFIX="$(dirname -- "$(command -v smpirun)")/.."
  "$python" "$scripts/scale.py" "$root/build/benchmarks/benchmarks/scale/libweft_scale.so" "$@"
}

# bench_build [ARGUMENT...]
bench_build() {
  local python
  python=$(recent_python "timing builds")
  find_tools
  cmake -S "$root" --preset benchmarks >&2
  "$python" "$scripts/build_time.py" "$root/build/benchmarks" "$@"
}

# bench_cliffs [PATTERN]
bench_cliffs() {
  build benchmarks weft_cliffs -DWEFT_USE_MPI=OFF
  "$root/build/benchmarks/benchmarks/cliffs/weft_cliffs" "$@"
}

# bench_decoding [ARGUMENT...]: pip compiles llama.cpp for this processor, which a packaged build is not.
bench_decoding() {
  local folder
  folder=$(model_folder "$smollm2")
  pip_install "$deps/llama" 12 'llama-cpp-python==0.3.*' 'gguf==0.19.*' ml_dtypes safetensors
  build benchmarks weft_decoding -DWEFT_USE_MPI=OFF
  "$deps/llama/bin/python" "$scripts/decoding.py" "$root/build/benchmarks/benchmarks/weft_decoding" "$folder" \
    "$deps/llama/models" "$@"
}

# bench_input [ARGUMENT...]
bench_input() {
  install_loaders
  build benchmarks weft_input -DWEFT_USE_MPI=OFF -DWEFT_USE_RECORDS=ON -DWEFT_USE_VISION=ON
  "$deps/loaders/bin/python" "$scripts/input_pipeline.py" "$root/build/benchmarks/benchmarks/weft_input" \
    "$deps/photographs" "$@"
}

bench() {
  if [[ ${1:-} == input ]]; then bench_input "${@:2}"; return; fi
  if [[ ${1:-} == decoding ]]; then bench_decoding "${@:2}"; return; fi
  if [[ ${1:-} == scale ]]; then bench_scale "${@:2}"; return; fi
  if [[ ${1:-} == cliffs ]]; then bench_cliffs "${@:2}"; return; fi
  local argument arguments=() backend peers=false record=false sizes="" suite="" target=weft_benchmarks
  backend=$(choice backend "cpu cuda" "$@")
  for argument; do
    case $argument in
      compute | collectives | build) suite=$argument ;;
      --peers) peers=true ;;
      --sizes) sizes=true ;;
      --no-sizes) sizes=false ;;
      backend=*) ;;
      --csv) arguments+=("$argument") ;;
      --record) arguments+=("$argument") record=true ;;
      # Unless a suite is named, any other option is for the compute suite alone.
      *) arguments+=("$argument") suite=${suite:-compute} ;;
    esac
  done
  set -- ${arguments[@]+"${arguments[@]}"}
  if [[ $backend == cuda ]]; then
    [[ ${suite:-compute} == compute ]] || fail "the $suite suite runs on the CPU. Leave backend=cuda out."
    if $peers; then
      [[ $# -eq 0 && ! $sizes ]] || fail "with backend=cuda, --peers takes no other option."
      gpu_check bench compile
      return
    fi
    suite=compute sizes=${sizes:-false}
  fi
  if $record && ! $peers && [[ $suite != build ]]; then fail "--record writes the comparison, so it needs --peers."; fi
  if ${sizes:-$peers}; then target=weft_benchmarks_all_sizes; fi

  if [[ ${suite:-compute} == compute ]]; then bench_compute "$backend" $peers $target "$@"; fi
  if [[ ${suite:-collectives} == collectives ]]; then
    # Without peers both suites have the same columns of CSV, which need one heading.
    local first_line=1
    if [[ ! $suite && $# -gt 0 ]] && ! $peers; then first_line=2; fi
    bench_collectives $peers "$@" | tail -n +$first_line
  fi
  if [[ $suite == build ]] || { [[ ! $suite ]] && $peers; }; then bench_build "$@"; fi
}
