// Gives libFuzzer the property of the reader that WEFT_FUZZ_READER names. One program serves all, to be built once.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <stdexcept>

#include "io/properties/readers.hpp"

namespace {

const test::properties::Reader& chosen_reader() {
  const char* const name = std::getenv("WEFT_FUZZ_READER");
  for (const test::properties::Reader& reader : test::properties::readers) {
    if (name != nullptr && reader.name == name) return reader;
  }
  throw std::invalid_argument("WEFT_FUZZ_READER must name a reader in tests/io/properties/readers.hpp");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const test::properties::Reader& reader = chosen_reader();
  reader.check(std::as_bytes(std::span(data, size)));
  return 0;
}
