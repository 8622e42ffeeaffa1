// What a training loop tells the user: a bar, a line for each summary and evaluation, and event files.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "weft/train/event_writer.hpp"
#include "weft/train/loop_options.hpp"
#include "weft/train/progress.hpp"

namespace weft::detail {

/// Does nothing except in the first process. A failure to write is stored and not thrown, so that the loop can tell the
/// other processes before it throws.
class LoopReport {
 public:
  LoopReport(const train::LoopOptions& options, bool is_first) : prints_(is_first && options.progress) {
    if (is_first) folder_ = options.model_dir;
  }

  void open_events(std::int64_t first_step) {
    if (!folder_.empty()) keep_failure([&] { events_.emplace(folder_, first_step); });
  }

  /// `epoch` counts from 0. Without a number of `steps` there is no bar.
  void begin_epoch(std::int64_t epoch, std::int64_t done, std::optional<std::int64_t> steps) {
    epoch_ = text("epoch ", epoch + 1);
    bar_.reset();
    if (steps) bar_.emplace(epoch_, done + *steps, prints_).advance(done);
  }

  void advance(std::int64_t steps) {
    if (bar_) bar_->advance(steps);
  }

  void erase_bar() {
    if (bar_) bar_->erase();
  }

  void say(std::string_view line) {
    if (!prints_) return;
    erase_bar();
    std::fputs(text(line, "\n").c_str(), stdout);
    std::fflush(stdout);
  }

  void record(std::int64_t step, std::string_view group, const train::Scalars& scalars) {
    std::string line = text(epoch_, epoch_.empty() ? "" : ", ", "step ", step, ", ", group, ":");
    for (const auto& [name, value] : scalars) {
      char number[16];
      std::snprintf(number, sizeof number, "%.5g", value);
      line += text(" ", name, "=", number);
    }
    say(line);
    if (!events_) return;
    keep_failure([&] {
      for (const auto& [name, value] : scalars) events_->scalar(text(group, "/", name), value, step);
      events_->flush();
    });
  }

  void record(std::int64_t step, const train::Plots& plots) {
    if (!events_) return;
    keep_failure([&] {
      for (const auto& [tag, histogram] : plots.histograms) events_->histogram(tag, histogram, step);
      for (const auto& [tag, picture] : plots.images) events_->image(tag, picture, step);
      events_->flush();
    });
  }

  const std::optional<Error>& failure() const { return failure_; }

 private:
  void keep_failure(const auto& write) {
    try {
      write();
    } catch (const Error& error) {
      failure_ = error;
    }
  }

  bool prints_;
  std::filesystem::path folder_;
  std::string epoch_;
  std::optional<train::Progress> bar_;
  std::optional<train::EventWriter> events_;
  std::optional<Error> failure_;
};

}  // namespace weft::detail
