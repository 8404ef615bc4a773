#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "config/settings.h"
#include "controller/model/service_calls.h"
#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/settings.h"
#include "controller/presets/postgresql/worker.h"
#include "support/alarm.h"
#include "support/mailbox.h"

namespace tanist::controller::postgresql {

// What the visits to one address share.
struct KeptLogins {
  std::mutex mutex;
  KeptConnection login;
};

// Logs in at a node's address as a standby of it would have to: as the superuser, and to replicate.
// `done` is called once, from the loop, and must destroy it.
class Visit {
 public:
  Visit(asio::io_context& io, const Settings& settings, const CallService& request,
        std::shared_ptr<KeptLogins> logins, const std::function<void(Sighting)>& done);
  ~Visit() { deadline_.cancel(); }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  Deadline deadline_;
  Mailbox mailbox_;
  Alarm overrun_;
  Worker worker_;
};

}  // namespace tanist::controller::postgresql
