// Each reader's property, for the seeded tests and for libFuzzer.
#pragma once

#include <string_view>

#include "io/properties/archives.hpp"
#include "io/properties/arrays.hpp"
#include "io/properties/checkpoint.hpp"
#include "io/properties/configuration.hpp"
#include "io/properties/records.hpp"

namespace test::properties {

struct Reader {
  std::string_view name;       ///< Also the extension of its seeds in tests/io/data or tests/records/data.
  bool (*check)(Bytes input);  ///< Says whether the input was accepted, and throws if the property is broken.
};

inline constexpr Reader readers[] = {{"npy", npy},
                                     {"npz", npz},
                                     {"safetensors", safetensors},
                                     {"index.json", shard_index},
                                     {"checkpoint", checkpoint},
                                     {"configuration", configuration},
                                     {"tfrecord", tfrecord},
                                     {"example", tf_example},
                                     {"tar", tar},
                                     {"jpg", image},
                                     {"png", png}};

}  // namespace test::properties
