#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "controller/doctor/diagnosis.h"
#include "controller/doctor/mode_probe.h"
#include "coordination/server/statistics.h"
#include "support/alarm.h"
#include "support/http/call.h"
#include "support/mailbox.h"

namespace tanist::controller {

inline constexpr Duration kSurveyTimeout = 1s;

// Looks at the hooks' programs and the state directory on a thread that may hang. Callers share the search
// that is under way.
class FileCheck {
 public:
  using Done = std::function<void(const std::optional<FileTroubles>& troubles)>;

  explicit FileCheck(asio::io_context& loop) : deadline_(loop), mailbox_(loop) {}

  // `done` is called from the loop, and with nothing if the search takes half of kSurveyTimeout.
  void start(const std::shared_ptr<const config::Settings>& settings, Done done);

 private:
  void tell(const std::optional<FileTroubles>& troubles);

  bool searching_ = false;
  std::vector<Done> waiting_;
  Alarm deadline_;
  Mailbox mailbox_;
};

// Asks every node for its checkup and every member for its mode, and never blocks the loop. Callers share
// the survey that is under way, and surveys are spaced out, so no caller can make us flood the others.
class DoctorCollector {
 public:
  struct Report {
    std::shared_ptr<const StatusSnapshot> snapshot;  // What the diagnosis is made from.
    Survey survey;
    Diagnosis diagnosis;
  };
  using ReadSnapshot = std::function<std::shared_ptr<const StatusSnapshot>()>;
  using Done = std::function<void(const Report& report)>;

  // `read_member` is empty when this process has no ensemble member.
  DoctorCollector(asio::io_context& loop, ReadSnapshot read_snapshot,
                  std::function<server::Statistics()> read_member);

  // Both call back from the loop, within about kSurveyTimeout.
  void check_self(std::function<void(const Checkup& checkup)> done);
  void survey(Done done);

 private:
  void start();
  void ask_members();
  void ask_node(const NodeStatus& node);
  void heard();
  void finish();

  asio::io_context& loop_;
  ReadSnapshot read_snapshot_;
  std::function<server::Statistics()> read_member_;
  FileCheck file_check_;
  std::vector<Done> waiting_;
  Report report_;
  std::list<ModeProbe> probes_;
  std::list<HttpCall> calls_;
  std::size_t unanswered_ = 0;
  Instant started_at_{};
  Alarm alarm_;  // The start of a survey, and then its end.
};

}  // namespace tanist::controller
