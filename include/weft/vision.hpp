// Decoding, cropping and augmenting images on the host. It needs libjpeg-turbo and libpng: link weft::vision.
#pragma once

#include "weft/vision/crops.hpp"
#include "weft/vision/rand_augment.hpp"
#include "weft/weft.hpp"
