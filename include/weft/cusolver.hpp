// Linear algebra on a GPU for matrices of any size. Build with nvcc, and link `weft::cusolver`.
#pragma once

#include "weft/backend/cuda/linalg_kernels.hpp"
#include "weft/cuda.hpp"
#include "weft/linalg.hpp"
