#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include <sys/types.h>

#include "controller/presets/postgresql/deadline.h"

namespace tanist::controller::postgresql {

// Bounds a wait by the progress of the process that is awaited, and not by a fixed time. Progress is to read
// or write, or to start a command such as restore_command. One wait for a command or a disk counts for a
// while.
class ProgressDeadline {
 public:
  // `on_progress` may be null, and is told a few times a second at most.
  ProgressDeadline(Deadline deadline, Duration limit, std::function<void()> on_progress)
      : deadline_(std::move(deadline)), limit_(limit), on_progress_(std::move(on_progress)) {}

  // False if `worker`, which gives a pid or 0, has made no progress for the limit.
  bool wait(const std::function<bool()>& done, const std::function<pid_t()>& worker,
            std::string_view what) const;
  // The same, but it throws.
  void require(const std::function<bool()>& done, const std::function<pid_t()>& worker,
               std::string_view what) const;
  void tell() const;

  [[nodiscard]] ProgressDeadline with_limit(Duration limit) const { return {deadline_, limit, on_progress_}; }
  [[nodiscard]] Duration limit() const { return limit_; }
  [[nodiscard]] const Deadline& deadline() const { return deadline_; }
  // For a step that shows no progress.
  [[nodiscard]] Deadline one_step() const { return deadline_.at_most(limit_); }

 private:
  Deadline deadline_;
  Duration limit_;
  std::function<void()> on_progress_;
};

}  // namespace tanist::controller::postgresql
