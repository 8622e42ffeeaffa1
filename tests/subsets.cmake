# What each secondary configuration builds and runs; the main one runs everything.
# An entry is a file, a folder or a glob, relative to tests/. One that matches no test is an error.

# Lifetimes, kernels that must stay inside their operands, and the parsers of files.
set(subset_asan
  tensor/tensor_test.cpp tensor/values_test.cpp tensor/expression_test.cpp
  tensor/compile_test.cpp plan/planner_test.cpp
  backend/suite/views_test.cpp backend/suite/matmul_test.cpp backend/cpu/convolution_test.cpp
  backend/cpu/attention_test.cpp examples simulator
  io records vision config/config_test.cpp)

# Whatever starts a thread.
set(subset_tsan
  comm/threads_test.cpp strategy/strategy_test.cpp backend/cpu/pool_test.cpp backend/suite/strategy_test.cpp
  data/reading_test.cpp pipeline parameter_server/parameter_server_test.cpp tensor/sharing_test.cpp tensor/values_test.cpp contract)

# Diagnostics and constant evaluation, where compilers differ most. clang-tidy already parses every other file.
set(subset_clang
  compile_fail portability tensor/tensor_test.cpp tensor/compile_test.cpp tensor/constants_test.cpp
  backend/suite/integers_test.cpp)

# The kernels that use Eigen's packets.
set(subset_eigen3
  simd/accuracy_test.cpp backend/suite/elementwise_test.cpp backend/suite/reductions_test.cpp backend/suite/matmul_test.cpp)

# What CI builds with nvcc: each kind of kernel, the executor and NCCL. `./dev nvcc` builds the rest, and every example.
set(subset_nvcc
  codegen portability gpu/smoke gpu/backend/cuda gpu/comm gpu/examples gpu/models gpu/tensor
  gpu/backend/suite/gradients_test.cpp gpu/backend/suite/indexing_test.cpp gpu/backend/suite/layers_test.cpp
  gpu/backend/suite/loops_test.cpp gpu/backend/suite/matmul_test.cpp gpu/backend/suite/reductions_test.cpp)
