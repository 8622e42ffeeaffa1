// Decoding against TensorFlow's pixels, and resizing and augmenting against Pillow's.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <weft/vision.hpp>

#include "records/fixtures.hpp"
#include "support/errors.hpp"

namespace images_test {

using namespace weft;
using namespace weft::vision;
constexpr Size size{35, 41};

Image image_of(const std::string& bytes, Size own = size) {
  Image image(own);
  EXPECT_EQ(bytes.size(), image.bytes().size());
  std::copy_n(bytes.begin(), std::min(bytes.size(), image.bytes().size()), image.bytes().begin());
  return image;
}

int largest_difference(const Image& a, const Image& b) {
  if (a.size() != b.size()) return 256;
  int largest = 0;
  for (std::size_t i = 0; i < a.bytes().size(); ++i) largest = std::max(largest, std::abs(a.bytes()[i] - b.bytes()[i]));
  return largest;
}

struct Images : testing::Test {
  Images() {
    for (const io::TfExample& example : test::examples_in(test::record_fixture("images.tfrecord"))) {
      encoded[example.one<std::string>("form")] = example.one<std::string>("image/encoded");
      decoded[example.one<std::string>("form")] = image_of(example.one<std::string>("pixels"));
    }
  }

  std::map<std::string, std::string> encoded;
  std::map<std::string, Image> decoded;
  const io::TfExample pillow = test::examples_in(test::record_fixture("pillow.tfrecord")).at(0);
  const Image picture = image_of(pillow.one<std::string>("identity"));
};

TEST_F(Images, EveryFormDecodesAsInTensorFlow) {
  ASSERT_EQ(encoded.size(), 11);
  for (const auto& [form, bytes] : encoded)
    EXPECT_LE(largest_difference(decode(bytes), decoded[form]), form == "cmyk" ? 1 : 0) << form;
}

TEST_F(Images, ARegionHasThePixelsOfTheWholeImage) {
  for (const auto& [form, bytes] : encoded) {
    const Image whole = decode(bytes);
    for (const Index first : {0, 1, 8, 15, 16, 17, 20, 32, 34}) {
      for (const Index length : {1, 2, 15, 16, 50}) {
        const Region region{first, first, std::min(length, 35 - first), std::min(length, 41 - first)};
        EXPECT_EQ(decode(bytes, [&](Size /*whole*/) { return region; }), crop(whole, region))
            << form << " " << first << " " << length;
      }
    }
  }
  test::expect_error([&] { crop(picture, {30, 0, 6, 1}); }, {"does not lie in an image of 35 x 41"});
}

TEST_F(Images, BrokenOnesAreRefusedWhateverTheRegion) {
  const auto corner = [](Size /*whole*/) { return Region{0, 0, 1, 1}; };
  for (const auto& [form, bytes] : encoded) {
    for (const std::size_t kept : {std::size_t{9}, bytes.size() / 2, bytes.size() - 30})
      test::expect_error([&, &own = bytes] { decode(own.substr(0, kept), corner); }, {"image is broken"});
  }
  const std::string jpeg = encoded["rgb"];
  test::expect_error([&] { decode(std::string(jpeg).erase(jpeg.size() - 300, 290)); }, {"premature end"});
  test::expect_error([] { decode("GIF89a"); }, {"neither a JPEG nor a PNG"});
  test::expect_error([] { decode(""); }, {"is empty"});
}

TEST_F(Images, StrayBytesBetweenMarkersAndAfterTheEndAreHarmless) {
  std::string jpeg = encoded["rgb"];
  EXPECT_EQ(decode(jpeg.insert(jpeg.find("\xFF\xDA"), "stray") + "more"), decoded["rgb"]);
}

TEST_F(Images, AHugeOneIsRefusedByItsHeader) {
  std::string jpeg = encoded["progressive"];
  test::expect_error([&] { decode(jpeg.replace(jpeg.find("\xFF\xC2") + 5, 4, "\xFD\xE8\xFD\xE8")); },
                     {"65000 x 65000"});
  test::expect_error([&] { decode(encoded["png"], 35 * 41 - 1); }, {"35 x 41 pixels, and the limit is 1434"});
}

TEST_F(Images, WhatIsEncodedDecodes) {
  EXPECT_EQ(decode(encode_png(picture)), picture);
  const Image grey = decoded["png_grey"];
  EXPECT_LE(largest_difference(decode(encode_jpeg(grey, 100)), grey), 2);
  EXPECT_EQ(Image(to_tensor<35, 41>(picture)), picture);
  test::expect_error([&] { to_tensor<35>(picture); }, {"35 x 41 pixels is not one of 35 x 35"});
}

// Pillow rounds after each axis.
TEST_F(Images, ResizingIsWithinALevelOfPillows) {
  for (const auto& [name, filter] : {std::pair("bilinear", Filter::bilinear), {"bicubic", Filter::bicubic}}) {
    for (const Size own : {Size{9, 5}, {20, 28}, {36, 50}}) {
      const std::string tag = detail::text(name, " ", own.height, "x", own.width);
      EXPECT_LE(largest_difference(resize(picture, own, filter), image_of(pillow.one<std::string>(tag), own)), 1)
          << tag;
    }
    EXPECT_EQ(resize(picture, size, filter), picture);
    const Image dot = crop(picture, {3, 4, 1, 1});
    EXPECT_EQ(resize(resize(dot, {3, 40}, filter), {1, 1}, filter), dot);
  }
}

// Pillow truncates where Weft rounds, and rounds what it blends with.
TEST_F(Images, AugmentationsAreWithinALevelOfPillows) {
  int number = 0;
  for (const char* const name :
       {"identity", "shear_x", "shear_y", "translate_x", "translate_y", "rotate", "brightness", "saturation",
        "contrast", "sharpness", "posterize", "solarize", "autocontrast", "equalize"}) {
    const auto how = static_cast<Augmentation>(number++);
    EXPECT_LE(largest_difference(augment(picture, how, 0.6), image_of(pillow.one<std::string>(name))), 1) << name;
    EXPECT_EQ(augment(Image({1, 1}), how, -0.5, 0), Image({1, 1})) << name;
  }
}

TEST_F(Images, RandAugmentDrawsEachOperationAndDirectionByItsKey) {
  std::set<std::string> seen;
  for (int seed = 0; seed < 300; ++seed) {
    const Image image = rand_augment(picture, Key{seed}, {.operations = 1});
    seen.emplace(image.bytes().begin(), image.bytes().end());
  }
  EXPECT_EQ(seen.size(), 5 + 2 * 9);
  EXPECT_EQ(rand_augment(picture, Key{1}), rand_augment(picture, Key{1}));
  EXPECT_EQ(rand_augment(picture, Key{1}, {.operations = 0}), picture);
  test::expect_error([&] { rand_augment(picture, Key{1}, {.magnitude = 31}); }, {"from 0 to 30"});
}

TEST_F(Images, RandomRegionsSpanTheirAreasAndAspects) {
  double least = 1;
  double most = 0;
  double longest = 1;
  for (int seed = 0; seed < 2000; ++seed) {
    detail::Draws draws(Key{seed}, detail::Draws::crop);
    const Region region = detail::random_region({1000, 1000}, {}, draws);
    detail::require_within(region, {1000, 1000});
    least = std::min(least, static_cast<double>(region.height * region.width) / 1e6);
    most = std::max(most, static_cast<double>(region.height * region.width) / 1e6);
    longest = std::max(longest, static_cast<double>(region.height) / static_cast<double>(region.width));
  }
  EXPECT_NEAR(least, 0.08, 0.005);
  EXPECT_NEAR(most, 1, 0.05);
  EXPECT_NEAR(longest, 4.0 / 3, 0.01);
  detail::Draws draws(Key{0}, detail::Draws::crop);
  EXPECT_EQ(detail::random_region({3, 1000}, {}, draws), (Region{0, 498, 3, 4}));
}

TEST_F(Images, CropsKeepTheMiddleOrFlipAtRandom) {
  const Image middle = crop(picture, {0, 3, 35, 35});
  EXPECT_EQ(center_crop(encoded["png"], {35, 35}, {.share = 1}), middle);
  EXPECT_EQ(center_crop(encoded["png"], {7, 7}, {.share = 0.6}), resize(crop(picture, {7, 10, 21, 21}), {7, 7}));
  int flips = 0;
  for (int seed = 0; seed < 100; ++seed) {
    const Image image = random_resized_crop(encoded["png"], {35, 35}, Key{seed}, {.least_area = 1, .most_aspect = 1});
    flips += image == middle ? 0 : 1;
    EXPECT_TRUE(image == middle || image == flip_left_right(middle));
  }
  EXPECT_NEAR(flips, 50, 15);
  EXPECT_EQ(crop(flip_left_right(picture), {1, 2, 1, 1}), crop(picture, {1, 38, 1, 1}));
  EXPECT_EQ(crop(flip_up_down(picture), {1, 2, 1, 1}), crop(picture, {33, 2, 1, 1}));
}

}  // namespace images_test
