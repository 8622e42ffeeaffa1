// The same training, built by nvcc. It runs on the CPU, so that it needs no GPU.
#include <weft/cuda.hpp>

#include "learn.hpp"

bool learns_under_nvcc() { return learns(); }
