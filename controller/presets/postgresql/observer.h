#pragma once

#include <optional>
#include <string>

#include "controller/presets/postgresql/archive.h"
#include "controller/presets/postgresql/held_wal.h"
#include "controller/presets/postgresql/reading.h"
#include "controller/presets/postgresql/review.h"

namespace tanist::controller::postgresql {

// A promotion removes standby.signal before the server takes a write.
ServiceRole role_by_files(const Postmaster& postmaster, const DataDirectory& data);
// Whether a server that is not running is a primary that was shut down cleanly, and nothing else since.
bool is_resumable(const LocalDatabase& db);

// The looks. Where the server does not answer, its files tell.
class Observer {
 public:
  struct Result {
    Observation observation;
    pid_t postmaster = 0;
  };

  Observer(LocalDatabase& db, LocalSession& session, Archive& archive)
      : db_(db), session_(session), archive_(archive) {}

  Result look(const Deadline& deadline);
  // Has the next look review the server.
  void doubt_review() { reviewed_at_ = Instant::min(); }
  // Has the looks tell the position of this server, which was stopped at once, until it starts again.
  void read_final_position(const Deadline& deadline);

  [[nodiscard]] const std::optional<Review>& review() const { return review_; }
  // Absent unless the server answered the latest look.
  [[nodiscard]] std::optional<Reading> reading() const { return answered_ ? reading_ : std::nullopt; }

 private:
  Observation observe_stopped(bool lingering, const Deadline& deadline);
  Observation observe_running(const Postmaster& postmaster, const Deadline& deadline);
  void ask_server(const Postmaster& postmaster, Observation& seen, const Deadline& deadline);
  void describe_standby(const Reading& reading, Observation& seen, const Deadline& deadline);
  void read_standbys_files(const Postmaster& postmaster, Observation& seen, const Deadline& deadline);
  void keep_review(const Postmaster& postmaster, const Reading& reading, const Deadline& deadline);
  void add_findings(Observation& seen);

  LocalDatabase& db_;
  LocalSession& session_;
  Archive& archive_;

  // Of one run of the server.
  std::string instance_;
  Instant first_seen_at_;
  std::optional<Reading> reading_;
  bool answered_ = false;
  std::optional<Review> review_;
  Instant reviewed_at_ = Instant::min();
  std::optional<HeldWal> held_;
  std::optional<WalScan> received_;

  std::optional<std::pair<Control, WalEnd>> final_;  // Of a stopped server, while its pg_control stays so.
  bool archiver_may_run_ = false;
  std::string trouble_;  // The last that was logged, as are the next.
  std::vector<Notice> notices_;
};

}  // namespace tanist::controller::postgresql
