# Every source here registers its workloads with one program. A second program adds those of sizes/.

weft_require_benchmark()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB other_sizes CONFIGURE_DEPENDS sizes/*.cpp)
if(WEFT_BUILD_FOR_GPU)
  # These are compared on one core alone.
  list(FILTER sources EXCLUDE REGEX "/(programs|small)\\.cpp$")
  list(FILTER other_sizes EXCLUDE REGEX "/(programs|small)\\.cpp$")
endif()
add_library(weft_workloads OBJECT ${sources})
target_link_libraries(weft_workloads PUBLIC weft_development benchmark::benchmark)

add_executable(weft_benchmarks)
target_link_libraries(weft_benchmarks PRIVATE weft_workloads)

# These only instantiate the same templates again, at length, so neither `all` nor clang-tidy includes them.
add_executable(weft_benchmarks_all_sizes EXCLUDE_FROM_ALL ${other_sizes})
set_target_properties(weft_benchmarks_all_sizes PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(weft_benchmarks_all_sizes PRIVATE weft_workloads)

if(WEFT_BUILD_FOR_GPU)
  target_compile_definitions(weft_workloads PUBLIC WEFT_BENCHMARK_CUDA)
  weft_build_for_gpu(weft_workloads)
  weft_build_for_gpu(weft_benchmarks_all_sizes)
  target_link_libraries(weft_benchmarks PRIVATE weft::nccl)
  set_target_properties(weft_workloads weft_benchmarks PROPERTIES EXCLUDE_FROM_ALL ON)
  add_subdirectory(gpu)
  # It holds no device code.
  set_source_files_properties(main.cpp PROPERTIES LANGUAGE CXX)
else()
  add_executable(weft_eigen_peer peers/eigen_peer.cpp)
  target_link_libraries(weft_eigen_peer PRIVATE weft_development)
  add_executable(weft_decoding EXCLUDE_FROM_ALL decoding/main.cpp)
  target_link_libraries(weft_decoding PRIVATE weft_development)
  if(TARGET weft::records AND TARGET weft::vision)
    add_executable(weft_input EXCLUDE_FROM_ALL input/main.cpp)
    target_link_libraries(weft_input PRIVATE weft_development weft::records weft::vision)
  endif()
  add_subdirectory(cliffs EXCLUDE_FROM_ALL)
endif()

# The collectives are a program of their own, since it takes two ranks and two cores.
if(TARGET weft::mpi AND NOT WEFT_BUILD_FOR_GPU)
  add_executable(weft_collectives collectives/main.cpp)
  target_link_libraries(weft_collectives PRIVATE weft_development weft::mpi)
endif()

if(NOT WEFT_BUILD_FOR_GPU)
  add_subdirectory(scale EXCLUDE_FROM_ALL)
endif()
