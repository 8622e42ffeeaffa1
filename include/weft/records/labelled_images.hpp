// A pipeline of labelled images from any of the layouts in which ImageNet is kept.
#pragma once

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "weft/pipeline/glob.hpp"
#include "weft/pipeline/sources.hpp"
#include "weft/records/class_folders.hpp"
#include "weft/records/tf_example.hpp"
#include "weft/records/tfrecord.hpp"

namespace weft {
namespace io {

struct ImageSetOptions {
  Index classes = 1000;
  /// What the files call class 0. TensorFlow's own ImageNet records start at 1. Folders have no stored labels.
  Index first_label = 0;
  std::string image_feature = "image/encoded";  ///< Of a `tf.Example`.
  std::string label_feature = "image/class/label";
  int files_at_once = 16;
  Index most_bytes = detail::default_record_bytes;  ///< Of a record, a sample or an image's file.
};

}  // namespace io

namespace detail {

inline std::int32_t class_of(std::int64_t label, const io::ImageSetOptions& options) {
  const Index last = options.first_label + options.classes - 1;
  if (label >= options.first_label && label <= last) return static_cast<std::int32_t>(label - options.first_label);
  const std::string problem = text("its label is ", label, ", and the ", options.classes, " classes run from ",
                                   options.first_label, " to ", last);
  if (label != last + 1 && (label != options.first_label - 1 || label < 0)) fail(problem);
  // Skipping these would train every other class on its neighbour's label.
  throw Unskippable(problem, ". If the labels start at ", options.first_label + (label > last ? 1 : -1),
                    ", say so with first_label");
}

inline io::LabelledImage labelled_image(const std::string& record, const io::ImageSetOptions& options) {
  const io::TfExample example = io::TfExample::parse(record);
  return {example.one<std::string>(options.image_feature),
          class_of(example.one<std::int64_t>(options.label_feature), options)};
}

/// Its .cls file holds the label in decimal.
inline io::LabelledImage labelled_image(const io::WebSample& sample, const io::ImageSetOptions& options) {
  constexpr std::string_view blank = " \t\r\n";
  std::string_view digits = sample.at("cls");
  if (digits.starts_with("\xEF\xBB\xBF")) digits.remove_prefix(3);
  digits = digits.substr(0, digits.find_last_not_of(blank) + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of(blank), digits.size()));
  std::int64_t label = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), label);
  if (error != std::errc{} || end != digits.data() + digits.size())
    fail("the sample '", excerpt(sample.key), "' has '", excerpt(digits, 40), "' in its .cls file, and not a number");
  const char* const extension = sample.files.contains("jpeg") ? "jpeg" : sample.files.contains("png") ? "png" : "jpg";
  return {sample.at(extension), class_of(label, options)};
}

template <class Reader>
Pipeline<io::LabelledImage> images_in(std::vector<std::filesystem::path> files, const io::ImageSetOptions& options) {
  struct Source {
    Reader reader;
    io::ImageSetOptions options;

    std::optional<io::LabelledImage> next() {
      const auto record = reader.next();
      return record ? std::optional(labelled_image(*record, options)) : std::nullopt;
    }
  };
  const auto open = [options](const std::filesystem::path& path) {
    return Source{Reader(path, options.most_bytes), options};
  };
  return interleave(std::move(files), open, options.files_at_once);
}

}  // namespace detail

namespace io {

/// The images that `pattern` names: one folder with a folder for each class, or WebDataset shards whose names end in
/// .tar, .tar.gz or .tgz, or else TFRecord files of `tf.Example`. A label outside the classes is an error.
inline Pipeline<LabelledImage> read_images(const std::string& pattern, const ImageSetOptions& options = {}) {
  if (options.classes < 1 || options.classes > INT32_MAX || options.first_label < 0 || options.first_label > INT32_MAX)
    detail::fail("there cannot be ", options.classes, " classes from the label ", options.first_label, " on");
  std::vector<std::filesystem::path> files = glob(pattern);
  if (std::error_code ignored; files.size() == 1 && is_directory(files[0], ignored)) {
    ClassFolders folders(files[0], options.most_bytes);
    // With one missing, every later class would get its neighbour's label.
    if (folders.classes() != options.classes)
      detail::fail(files[0].string(), " has folders for ", folders.classes(), " classes, and there are to be ",
                   options.classes);
    return pipeline_of(std::move(folders));
  }
  const std::string name = detail::in_lower_case(files[0].native());
  return name.ends_with(".tar") || name.ends_with(".tar.gz") || name.ends_with(".tgz")
             ? detail::images_in<WebDatasetReader>(std::move(files), options)
             : detail::images_in<TfRecordReader>(std::move(files), options);
}

}  // namespace io
}  // namespace weft
