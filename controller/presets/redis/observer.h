#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "controller/presets/redis/link_check.h"
#include "controller/presets/redis/review.h"
#include "controller/services/server_process.h"

namespace tanist::controller::redis {

// Looks at the local server. At most one INFO of its own awaits an answer, however long the server is silent.
class Observer {
 public:
  Observer(asio::io_context& io, Connection& connection, Rights& rights, ServerProcess& process);

  void configure(const config::Hooks& hooks);
  void look(std::function<void(LookResult)> done);
  void cancel();
  // The next look tries our rights anew.
  void doubt_rights() { review_.forget(); }

 private:
  void send_info(bool may_retry);
  void on_info(const Reply& reply);
  void on_failure(const Reply& reply);
  void meet(const Info& info);
  void watch_silence(std::optional<Duration> work_before);
  void report_stopped();

  asio::io_context& io_;
  Connection& connection_;
  ServerProcess& process_;
  Review review_;
  LinkCheck link_;
  Duration timeout_{};
  bool has_kill_hook_ = false;
  bool warned_ = false;
  std::string instance_;  // The run_id that the process was sought for.
  std::shared_ptr<Job> look_;
  bool awaiting_info_ = false;
  Alarm silence_;
  Observation seen_;
};

}  // namespace tanist::controller::redis
