// Published architectures, at any size.
#pragma once

#include "weft/generation/generate.hpp"
#include "weft/models/bert.hpp"
#include "weft/models/gpt2.hpp"
#include "weft/models/llama.hpp"
#include "weft/models/published.hpp"
#include "weft/models/resnet.hpp"
#include "weft/models/vit.hpp"
#include "weft/weft.hpp"
