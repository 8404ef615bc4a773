#pragma once

#include <functional>
#include <string>

#include "controller/presets/redis/job.h"

namespace tanist::controller::redis {

// Finds out, without running them, whether an ACL or rename-command keeps us from the commands that a change
// of role needs.
class Rights {
 public:
  // Takes the denied commands as a list for people, which is empty when all is well.
  using Then = std::function<void(const std::string& denied)>;

  explicit Rights(const Connection& connection) : connection_(connection) {}

  // Fails the job if the server does not answer. Hooks can make REPLICAOF needless.
  void check(Job& job, bool needs_replicaof, const Then& then);
  // For a new server or a new login.
  void forget() { may_dry_run_ = true; }

 private:
  void try_each(Job& job, bool dry_run, bool needs_replicaof, const Then& then);

  const Connection& connection_;
  bool may_dry_run_ = true;
};

}  // namespace tanist::controller::redis
