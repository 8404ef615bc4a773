#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "controller/services/postgresql/reading.h"
#include "controller/services/task.h"

namespace tanist::controller::postgresql {

// The server is still a standby, and has no order to become anything else.
struct PromotionNotBegun : Failure {
  using Failure::Failure;
};

// The looks and the quick tasks. They all run on one worker, and throw when they fail.
class Roles {
 public:
  struct Sight {
    Observation observation;
    pid_t postmaster = 0;
  };

  explicit Roles(Site& site) : site_(site), session_(site) {}

  Sight look(const Patience& patience);
  // Whenever the replay moves on, `timeout` starts again and `on_progress` is told, a few times a second.
  void promote(const Arrangement& arrangement, const Patience& patience, Duration timeout,
               const std::function<void()>& on_progress);
  void prepare(const Patience& patience);
  void drain(const Patience& patience);
  void demote(const Patience& patience);
  void detach(const Patience& patience);
  void tend(const Arrangement& arrangement, const Patience& patience);

 private:
  void renew_credentials();
  // Returns what the server said before the order, which a primary is not given.
  Reading order_promotion(const Arrangement& arrangement, const Patience& patience);

  Site& site_;
  LocalSession session_;
  std::string prepared_at_;        // The checkpoint that a successor has had to pass, as an LSN.
  std::optional<Position> final_;  // Of a drained server, until it starts again.
  std::optional<std::vector<std::string>> confirmed_standbys_;  // By the last tending.
  std::optional<Credentials> upstream_login_;                   // What the WAL receiver was last given.
  std::string login_warning_;
  std::string slot_warning_;
  std::string hint_warning_;
};

}  // namespace tanist::controller::postgresql
