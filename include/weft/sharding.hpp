// Models split over a mesh: layouts, sharded values, pipelines, and tensor-parallel layers.
#pragma once

#include "weft/sharding/parallel_layers.hpp"
#include "weft/sharding/pipelined.hpp"
#include "weft/sharding/sharded.hpp"
#include "weft/sharding/with_layout.hpp"
#include "weft/weft.hpp"
