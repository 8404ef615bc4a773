#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <optional>

#include "controller/model/positions.h"

namespace tanist::controller {

// Remembers when the active reached each position, and so tells a standby's lag as a time.
class DelayMeter {
 public:
  // It keeps enough to measure well over `horizon`.
  void sample(Instant now, const Position& active, Duration horizon) {
    if (!samples_.empty() && samples_.back().position.lineage != active.lineage) samples_.clear();
    if (!samples_.empty() && samples_.back().position.offset > active.offset) samples_.clear();
    if (!samples_.empty() && (samples_.back().position == active || now < samples_.back().at + horizon / 32))
      return;
    if (samples_.size() == kMostSamples) samples_.pop_front();
    samples_.push_back({now, active});
  }

  // When the active first held something that this position lacks. Absent if it lacks nothing.
  [[nodiscard]] std::optional<Instant> behind_since(const std::optional<Position>& position) const {
    const auto missed = std::ranges::partition_point(
        samples_, [&](const Sample& sample) { return has_reached(position, sample.position); });
    return missed != samples_.end() ? std::optional(missed->at) : std::nullopt;
  }

  // If not, it may have been behind since before the first sample.
  [[nodiscard]] bool covers(const std::optional<Position>& position) const {
    return !samples_.empty() && has_reached(position, samples_.front().position);
  }

 private:
  struct Sample {
    Instant at;
    Position position;
  };

  static constexpr std::size_t kMostSamples = 256;

  std::deque<Sample> samples_;
};

}  // namespace tanist::controller
