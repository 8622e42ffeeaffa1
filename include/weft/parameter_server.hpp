// `ParameterServerStrategy` and its coordinator. Include <weft/mpi.hpp> or <weft/cuda.hpp> too, for `Mpi` or `Cuda`.
#pragma once

#include "weft/parameter_server/strategy.hpp"
#include "weft/weft.hpp"
