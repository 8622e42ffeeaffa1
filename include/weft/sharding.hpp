// Models split over a mesh: layouts, sharded values, and tensor-parallel layers.
#pragma once

#include "weft/sharding/parallel_layers.hpp"
#include "weft/sharding/sharded.hpp"
#include "weft/weft.hpp"
