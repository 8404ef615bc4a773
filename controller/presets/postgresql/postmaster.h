#pragma once

#include <optional>
#include <string>

#include "controller/presets/postgresql/data_directory.h"
#include "controller/presets/postgresql/deadline.h"
#include "support/endpoint.h"
#include "support/spawn.h"

// The processes that serve a data directory, whoever started them.
namespace tanist::controller::postgresql {

struct Postmaster {
  pid_t pid = 0;
  UniqueFd pidfd;
  std::string instance;
  Endpoint socket;
  std::string status;  // starting, ready, standby or stopping.

  [[nodiscard]] bool ready() const { return status == "ready"; }
  void signal(int number) const { send_signal(pidfd, number); }
};

std::optional<Postmaster> find_postmaster(const DataDirectory& data);
// Throws if there is none.
Postmaster running_postmaster(const DataDirectory& data);
// Postmaster::instance, from the text of its postmaster.pid.
std::string instance_named_by(const std::string& lock_file);
// Whether its shutdown checkpoint is written. It may stay for its standbys and its archiver, but it will
// never serve a client again.
bool has_shut_down(const Postmaster& postmaster, const DataDirectory& data);
// The pid in a lock file that no postmaster stands behind any more, or 0.
pid_t stale_pid(const DataDirectory& data);

// A backend can outlive its postmaster, and still commit. This kills such, and tells whether nothing runs.
bool kill_orphans(const DataDirectory& data);
// Sends the postmaster that signal, and waits until every process is gone.
void stop_server(const DataDirectory& data, int signal, const Deadline& deadline);
// An immediate shutdown, and SIGKILL for a postmaster that does not see to it.
void stop_server_now(const DataDirectory& data, const Deadline& deadline);
// The child with that role in its title, such as "startup" or "archiver", or 0.
pid_t find_process(const Postmaster& postmaster, std::string_view role);
// Any child of that process, or 0.
pid_t find_child(pid_t parent);
// Has a running server read its settings again.
void reload_settings(const DataDirectory& data);
// Does nothing unless it is a child of the postmaster.
void signal_process(const DataDirectory& data, pid_t pid, int signal);

}  // namespace tanist::controller::postgresql
