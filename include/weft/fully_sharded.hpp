// `FullySharded`: data parallelism in which each replica keeps only a shard of the weights and the optimizer's state.
#pragma once

#include "weft/optim/elementwise.hpp"
#include "weft/sharding/fully_sharded.hpp"
#include "weft/weft.hpp"
