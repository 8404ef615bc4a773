#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/preset.h"
#include "support/command.h"

namespace tanist::controller::postgresql {

struct Settings {
  static constexpr std::string_view kKind = "postgresql";

  [[nodiscard]] config::Capabilities capabilities() const {
    return {.starts_server = true,
            .prepares_handover = true,
            .takes_maintenance = true,
            .manages_replication = true,
            .guards_own_data = true,
            .probes_by_login = true,
            .clones_from_standby = clone_from_standby,
            .synchronous = synchronous};
  }

  void take_logins(const Settings& fresh) {
    user = fresh.user;
    password = fresh.password;
    replication_user = fresh.replication_user;
    replication_password = fresh.replication_password;
  }

  std::string data_dir;
  std::string bin_dir;
  std::string config_file;  // Empty when it lies in the data directory.
  std::uint16_t port = 0;
  std::string user = "postgres";
  std::string password;
  config::Synchronous synchronous = config::Synchronous::unless_alone;
  bool reclone = false;
  std::string replication_user;  // Empty when the superuser replicates.
  std::string replication_password;
  std::string sslmode;  // Between hosts, as is the next. Empty for libpq's default.
  std::string ca_file;
  std::optional<Command> clone_command;
  bool clone_from_standby = false;
};

}  // namespace tanist::controller::postgresql
