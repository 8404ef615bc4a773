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
bool is_resumable(const Site& site);

// The looks. Where the server does not answer, its files tell.
class Observer {
 public:
  struct Sight {
    Observation observation;
    pid_t postmaster = 0;
  };

  Observer(Site& site, LocalSession& session, Archive& archive)
      : site_(site), session_(session), archive_(archive) {}

  Sight look(const Patience& patience);
  // Has the next look review the server.
  void doubt_review() { reviewed_at_ = Instant::min(); }
  // Has the looks tell the position of this server, which was stopped at once, until it starts again.
  void read_final_position(const Patience& patience);

  [[nodiscard]] const std::optional<Review>& review() const { return review_; }
  // Absent unless the server answered the latest look.
  [[nodiscard]] std::optional<Reading> reading() const { return answered_ ? reading_ : std::nullopt; }

 private:
  Observation observe_stopped(bool lingering, const Patience& patience);
  Observation observe_running(const Postmaster& postmaster, const Patience& patience);
  void ask_server(const Postmaster& postmaster, Observation& seen, const Patience& patience);
  void describe_standby(const Reading& reading, Observation& seen, const Patience& patience);
  void read_standbys_files(const Postmaster& postmaster, Observation& seen, const Patience& patience);
  void keep_review(const Postmaster& postmaster, const Reading& reading, const Patience& patience);
  void add_findings(Observation& seen);

  Site& site_;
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
