#include "controller/presets/postgresql/progress_deadline.h"

#include <fstream>
#include <string>

#include <fmt/core.h>

#include "controller/presets/postgresql/postmaster.h"

namespace tanist::controller::postgresql {
namespace {

constexpr Duration kSampleInterval = 200ms;
constexpr Duration kLongestSingleWait = 30s;
// Less is only the noise of being woken.
constexpr std::int64_t kLeastBytes = 8192;

struct Sample {
  pid_t pid = 0;
  pid_t command = 0;
  std::int64_t bytes = 0;
  bool waits_for_disk = false;
};

Sample sample_of(pid_t pid) {
  Sample sample{.pid = pid, .command = find_child(pid)};
  std::string label;
  std::int64_t written = 0;
  std::ifstream(fmt::format("/proc/{}/io", pid)) >> label >> sample.bytes >> label >> written;
  sample.bytes += written;
  std::string stat;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat);
  sample.waits_for_disk = stat.substr(stat.rfind(')') + 1).starts_with(" D");
  return sample;
}

}  // namespace

bool ProgressDeadline::wait(const std::function<bool()>& done, const std::function<pid_t()>& worker,
                            std::string_view what) const {
  Sample last;
  Instant moved_at = now();
  Instant busy_at = moved_at;
  while (!deadline_.within(kSampleInterval, done, what)) {
    const Sample next = sample_of(worker());
    const bool moved =
        next.pid != last.pid || next.command != last.command || next.bytes >= last.bytes + kLeastBytes;
    if (moved) moved_at = now();
    if (moved || ((next.command != 0 || next.waits_for_disk) && now() < moved_at + kLongestSingleWait)) {
      busy_at = now();
      tell();
    }
    if (now() >= busy_at + limit_) return false;
    last = next;
  }
  return true;
}

void ProgressDeadline::require(const std::function<bool()>& done, const std::function<pid_t()>& worker,
                               std::string_view what) const {
  if (!wait(done, worker, what))
    throw Failure(fmt::format("there was no progress for {} while waiting for {}", to_text(limit_), what));
}

void ProgressDeadline::tell() const {
  if (on_progress_) on_progress_();
}

}  // namespace tanist::controller::postgresql
