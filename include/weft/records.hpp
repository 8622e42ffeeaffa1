// TFRecord files, WebDataset shards and class folders. They need zlib and protozero: link weft::records.
#pragma once

#include "weft/pipeline.hpp"
#include "weft/records/labelled_images.hpp"
