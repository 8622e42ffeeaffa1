// Looking inside compiled functions as they run: where the time goes, and where a NaN comes from.
#pragma once

#include "weft/debug/nans.hpp"
#include "weft/debug/profile.hpp"
#include "weft/weft.hpp"
