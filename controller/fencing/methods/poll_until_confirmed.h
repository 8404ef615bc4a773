#pragma once

#include <functional>
#include <string>
#include <utility>

#include "controller/fencing/fencer.h"
#include "support/alarm.h"

namespace tanist::controller {

inline constexpr Duration kVerificationInterval = 500ms;

// The clock of a fencer that gives an order, and then asks until it sees the effect. All its steps
// share the job's timeout, and only the first verdict counts.
class PollUntilConfirmed {
 public:
  PollUntilConfirmed(const FenceJob& job, std::string subject)
      : done_(job.done), subject_(std::move(subject)), deadline_(job.loop), pause_(job.loop) {
    deadline_.after(job.timeout, [this, limit = to_text(job.timeout)] {
      conclude(FenceVerdict::failed,
               "timed out after " + limit + (last_seen_.empty() ? "" : ": " + last_seen_));
    });
  }

  // What to report if time runs out before there is other news.
  void note(std::string seen) { last_seen_ = std::move(seen); }

  void ask_again(std::string seen, std::function<void()> ask) {
    note(std::move(seen));
    if (done_) pause_.after(kVerificationInterval, std::move(ask));
  }

  // The clause goes on from the subject.
  void conclude(FenceVerdict verdict, const std::string& clause) {
    deadline_.cancel();
    pause_.cancel();
    if (const FenceDone done = std::exchange(done_, nullptr)) done(verdict, subject_ + " " + clause);
  }

 private:
  FenceDone done_;
  std::string subject_;
  std::string last_seen_;
  Alarm deadline_;
  Alarm pause_;
};

}  // namespace tanist::controller
