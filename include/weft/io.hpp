// Files. It is apart from weft.hpp because it needs POSIX and nlohmann/json.
#pragma once

#include "weft/data/columns.hpp"
#include "weft/io/mapped_rows.hpp"
#include "weft/io/npy.hpp"
#include "weft/io/safetensors.hpp"
#include "weft/io/token_windows.hpp"
