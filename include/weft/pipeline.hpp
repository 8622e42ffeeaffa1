// Input pipelines: stages that interleave, shuffle, map, filter, repeat and cache any source of examples.
#pragma once

#include "weft/pipeline/glob.hpp"
#include "weft/pipeline/sources.hpp"
#include "weft/weft.hpp"
