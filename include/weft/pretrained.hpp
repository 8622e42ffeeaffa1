// Language models in folders of the transformers package. It is apart from models.hpp because it needs what io.hpp
// does.
#pragma once

#include "weft/io.hpp"
#include "weft/models.hpp"
#include "weft/models/pretrained.hpp"
