// Reads a file of image records and writes each again with its decoded pixels, for parity_vision.py to compare.
#include <stdexcept>
#include <string>
#include <vector>
#include <weft/records.hpp>
#include <weft/vision.hpp>

#include "examples/support/run_main.hpp"

using namespace weft;

int main(int argc, char** argv) {
  return support::run_main([&] {
    if (argc != 3) throw std::runtime_error("usage: copy_records FROM TO");
    std::vector<std::string> copies;
    for (io::TfRecordReader reader(argv[1]); const auto record = reader.next();) {
      io::TfExample example = io::TfExample::parse(*record);
      const vision::Image image = vision::decode(example.one<std::string>("image/encoded"));
      example.features["pixels"] = std::vector{std::string(image.bytes().begin(), image.bytes().end())};
      copies.push_back(example.serialized());
    }
    io::write_tfrecords(argv[2], copies);
  });
}
