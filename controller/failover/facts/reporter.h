#pragma once

#include <utility>

#include "controller/failover/step/step.h"
#include "controller/failover/store/history_log.h"

namespace tanist::controller {

// Tells operators what this node does: in /status, in the log and in the cluster's history.
class Reporter {
 public:
  Reporter(Step& step, HistoryLog& history, const Identity& author)
      : step_(step), history_(history), author_(author) {}

  // Why this node is in its role, or what blocks it.
  [[nodiscard]] const Reason& reason() const { return reason_; }
  // Sets that, and logs it if it is news.
  void explain(Reason next) {
    if (next.why != reason_.why || next.subject != reason_.subject) step_.announce(next);
    set_reason(std::move(next));
  }
  void set_reason(Reason next) { reason_ = std::move(next); }

  void record(HistoryEntry entry) { history_.add(step_, author_, std::move(entry)); }
  // The reason gives the entry its code, and its cause unless it has one.
  void record(const Reason& cause, HistoryEntry entry) {
    entry.code = code_of(cause.why);
    if (entry.cause.empty()) entry.cause = cause_of(cause);
    record(std::move(entry));
  }
  void announce_and_record(const Reason& cause, HistoryEntry entry) {
    step_.announce(cause);
    record(cause, std::move(entry));
  }

 private:
  Step& step_;
  HistoryLog& history_;
  const Identity& author_;
  Reason reason_;
};

}  // namespace tanist::controller
