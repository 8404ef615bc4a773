#include <fmt/core.h>

#include "controller/fencing/fencer.h"
#include "support/mailbox.h"

namespace tanist::controller {
namespace {

class GroupAttempt : public FenceAttempt {
 public:
  GroupAttempt(config::GroupFencer group, const FenceJob& job)
      : loop_(job.loop),
        settings_(job.settings),
        run_(job.run),
        group_(std::move(group)),
        done_(job.done),
        results_(job.loop) {
    start_member();
  }

 private:
  void start_member() {
    const config::Fencer& member = group_.members.at(succeeded_);
    const auto done = [this](FenceVerdict verdict, const std::string& detail) {
      results_.post([this, verdict, detail] { on_result(verdict, detail); });
    };
    attempt_ = start_entry(member, {loop_, settings_, run_, member.timeout, done});
  }

  // A peer's still_active is passed on as it is, since it rules out the lease.
  void on_result(FenceVerdict verdict, const std::string& detail) {
    attempt_.reset();
    if (verdict != FenceVerdict::fenced) {
      return done_(verdict, fmt::format("step {} of {} in the group: {}", succeeded_ + 1,
                                        group_.members.size(), detail));
    }
    evidence_ += (evidence_.empty() ? "" : ", and ") + detail;
    if (++succeeded_ == group_.members.size()) return done_(verdict, evidence_);
    start_member();
  }

  asio::io_context& loop_;
  config::Settings settings_;
  RunFencer run_;
  config::GroupFencer group_;
  FenceDone done_;
  std::size_t succeeded_ = 0;
  std::string evidence_;
  Mailbox results_;
  std::unique_ptr<FenceAttempt> attempt_;
};

// A group is as ready as the least ready of its members.
class GroupCheck : public FenceAttempt {
 public:
  GroupCheck(config::GroupFencer group, const CheckJob& job)
      : loop_(job.loop),
        settings_(job.settings),
        run_(job.run),
        group_(std::move(group)),
        done_(job.done),
        results_(job.loop) {
    check_member();
  }

 private:
  void check_member() {
    const config::Fencer& member = group_.members.at(checked_);
    const auto done = [this](Readiness readiness, const std::string& detail) {
      results_.post([this, readiness, detail] { on_result(readiness, detail); });
    };
    check_ = check_entry(member, {loop_, settings_, run_, member.timeout, done});
  }

  void on_result(Readiness readiness, const std::string& detail) {
    check_.reset();
    const std::string step =
        fmt::format("step {} of {} in the group: {}", ++checked_, group_.members.size(), detail);
    if (readiness == Readiness::failing) return done_(readiness, step);
    if (readiness == Readiness::unchecked) unchecked_step_ = step;
    if (checked_ < group_.members.size()) return check_member();
    if (!unchecked_step_.empty()) return done_(Readiness::unchecked, unchecked_step_);
    done_(Readiness::ready, "every step is ready");
  }

  asio::io_context& loop_;
  config::Settings settings_;
  RunFencer run_;
  config::GroupFencer group_;
  CheckDone done_;
  std::size_t checked_ = 0;
  std::string unchecked_step_;
  Mailbox results_;
  std::unique_ptr<FenceAttempt> check_;
};

}  // namespace

std::unique_ptr<FenceAttempt> start_fencer(const config::GroupFencer& method, const FenceJob& job) {
  return std::make_unique<GroupAttempt>(method, job);
}

std::unique_ptr<FenceAttempt> start_check(const config::GroupFencer& method, const CheckJob& job) {
  return std::make_unique<GroupCheck>(method, job);
}

}  // namespace tanist::controller
