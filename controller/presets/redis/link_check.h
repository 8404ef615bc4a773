#pragma once

#include <memory>
#include <optional>
#include <string>

#include "controller/presets/redis/info.h"
#include "controller/presets/redis/job.h"
#include "controller/presets/redis/settings.h"

namespace tanist::controller::redis {

// Redis tells only its log why a replica's link is down. This finds the likely cause in the background, by
// taking the first steps of the replica's handshake with the replica's own login.
class LinkCheck {
 public:
  LinkCheck(asio::io_context& io, Connection& replica) : io_(io), replica_(replica) {}

  // Call it with each look. Returns what is known so far, as a clause.
  std::string cause(const Info& info, const Observation& seen);

 private:
  void read_login();
  void greet(const Settings& login, bool login_known);
  void judge(const Reply& reply, bool login_known);
  void begin(Connection& connection);
  void conclude(std::string cause);

  asio::io_context& io_;
  Connection& replica_;
  std::optional<Endpoint> upstream_;  // Set while the link to it is down.
  Instant next_check_at_;
  std::unique_ptr<Connection> to_upstream_;
  std::shared_ptr<Job> job_;
  std::string cause_;
};

}  // namespace tanist::controller::redis
