#pragma once

#include <optional>
#include <string>

#include "controller/model/task.h"
#include "controller/presets/postgresql/observer.h"
#include "controller/presets/postgresql/progress_deadline.h"
#include "controller/presets/postgresql/synchronous.h"

namespace tanist::controller::postgresql {

// The looks, and the tasks that the guard waits for. They all run on one worker, and throw when they fail.
class Roles {
 public:
  explicit Roles(Site& site) : site_(site) {}

  Observer::Sight look(const Patience& patience);
  void promote(const Arrangement& arrangement, const Headway& headway);
  // Also fails if the server's settings would keep it from starting again.
  void prepare(const Headway& headway);
  void drain(const Headway& headway);
  void stop(const Headway& headway);
  void discard(const Task& task, const Headway& headway);
  void demote(const Patience& patience);
  void detach(const Patience& patience);
  void tend(const Arrangement& arrangement, const Patience& patience);

 private:
  void renew_credentials();
  void write_checkpoint(const Headway& headway);
  std::vector<pid_t> senders_not_worth_waiting_for(const Patience& patience);
  void tend_slots_and_archive(Connection& server, const Arrangement& arrangement, const Patience& patience);

  Site& site_;
  LocalSession session_{site_};
  Archive archive_{site_};
  Observer observer_{site_, session_, archive_};
  SynchronousCommit commits_{site_};
  std::int64_t prepared_at_ = 0;               // The checkpoint that a successor has had to pass.
  std::optional<Credentials> upstream_login_;  // What the WAL receiver was last given.
  std::string login_warning_;
  Control control_at_tending_{};
  std::string tending_warning_;
};

}  // namespace tanist::controller::postgresql
