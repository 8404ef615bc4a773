#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "coordination/server/settings.h"
#include "healthcheck/settings.h"
#include "support/command.h"
#include "support/endpoint.h"
#include "support/log_output.h"
#include "support/time.h"
#include "support/tls_policy.h"

// A sidecar's configuration once it has been validated: defaults filled in, paths absolute, and
// secret files read.
namespace tanist::config {

inline constexpr Duration kShortestSessionTimeout = 1s;

struct Node {
  std::string name;
  Endpoint address;
  int priority = 100;  // 0 is never promoted.
  std::string state_dir;
};

struct Status {
  Endpoint listen{"127.0.0.1", 8018};
  Endpoint advertised = listen;  // For other sidecars: node.address's host where listen is a wildcard.
  std::string token;             // Empty when there is no token_file.
  TlsPolicy tls;
};

struct CoordinationAuth {
  std::string user;
  std::string password;

  bool operator==(const CoordinationAuth&) const = default;
};

struct Coordination {
  Duration session_timeout = 4s;
  // Exactly one of these two is set. With no coordination section, the ensemble has one member.
  std::vector<Endpoint> connect;
  std::optional<server::Settings> ensemble;
  std::string chroot;  // From the end of connect; empty or "/path".
  std::optional<CoordinationAuth> auth;
  SharedTls tls;  // For calls to the ensemble. Null for plain text.
};

struct Hooks {
  Duration timeout = 10s;
  std::optional<Command> promote;
  std::optional<Command> demote;
  std::optional<Command> kill;
  std::optional<Command> follow;
  std::optional<Command> role;
  std::optional<Command> position;
  std::optional<Command> notify;
};

struct Redis {
  Endpoint address;
  std::string unix_socket;  // When set, it is used in place of address.
  std::string user;
  std::string password;
};

// Whether a commit waits for a standby. A guard stores the number.
enum class Synchronous { never = 0, always = 1, unless_alone = 2 };

struct Postgresql {
  std::string data_dir;
  std::string bin_dir;
  std::string config_file;  // Empty when it lies in the data directory.
  std::uint16_t port = 0;
  std::string user = "postgres";
  std::string password;
  Synchronous synchronous = Synchronous::unless_alone;
  bool reclone = false;
  std::string replication_user;  // Empty when the superuser replicates.
  std::string replication_password;
  std::string sslmode;  // Between hosts, as is the next. Empty for libpq's default.
  std::string ca_file;
  std::optional<Command> clone_command;
  bool clone_from_standby = false;
};

using Preset = std::variant<Redis, Postgresql>;

// What a reload may change of a preset. One of another kind changes nothing.
inline void take_logins(Preset& preset, const Preset& fresh) {
  std::visit(
      [&]<typename Kind>(Kind& service) {
        const Kind* same = std::get_if<Kind>(&fresh);
        if (same == nullptr) return;
        service.user = same->user;
        service.password = same->password;
        if constexpr (std::is_same_v<Kind, Postgresql>) {
          service.replication_user = same->replication_user;
          service.replication_password = same->replication_password;
        }
      },
      preset);
}

// All that the failover logic needs to know of a preset.
struct PresetTraits {
  // It starts the server, stops it for a handover, and keeps its log for the other nodes.
  bool runs_server = false;
  Synchronous synchronous = Synchronous::never;
  bool clones_from_standby = false;
  // From another host it can tell which server is at an address, and demote that.
  bool acts_remotely = false;
  bool holds_writes = false;  // It can stop acknowledging writes for a moment, with no harm to clients.
  bool relieves = false;      // It has a remedy for a busy server that is milder than a failover.
  bool saves_data = false;    // It copies the data aside when asked. Otherwise it sees to that by itself.
};

inline PresetTraits traits_of(const std::optional<Preset>& preset) {
  if (!preset) return {};
  if (const auto* postgresql = std::get_if<Postgresql>(&*preset)) {
    return {.runs_server = true,
            .synchronous = postgresql->synchronous,
            .clones_from_standby = postgresql->clone_from_standby};
  }
  return {.acts_remotely = true, .holds_writes = true, .relieves = true, .saves_data = true};
}

struct PeerFencer {};
struct LeaseFencer {};
using NamedTexts = std::map<std::string, std::string>;

struct CommandFencer {
  Command command;
  NamedTexts environment;
};

// What is empty is left to the ssh client.
struct SshFencer {
  std::string script;
  std::string host;  // Empty stands for the host of the victim's service.
  std::uint16_t port = 22;
  std::string user;
  std::string identity_file;
  std::string known_hosts_file;
};

struct HttpFencer {
  struct Verification {
    healthcheck::HttpCheck url;
    std::string contains;
  };

  std::string method = "POST";
  healthcheck::HttpCheck url;
  NamedTexts headers;
  std::string body;
  std::string user;
  std::string password;
  std::string token;
  std::string ca_file;
  std::vector<int> statuses;
  std::optional<Verification> verify;
};

// No name or value holds a line break.
struct AgentFencer {
  Command program;
  NamedTexts parameters;
  NamedTexts secrets;
};

struct Fencer;
struct GroupFencer {
  std::vector<Fencer> members;  // At least one. None is a lease or a group.
};

using FenceMethod =
    std::variant<PeerFencer, LeaseFencer, CommandFencer, SshFencer, HttpFencer, AgentFencer, GroupFencer>;

struct Fencer {
  FenceMethod method;
  Duration timeout{};  // For a group, the sum of its members'.
  // By victim. When there are any, no other node can be fenced, and `method` only tells the kind.
  std::map<std::string, FenceMethod> nodes;
};

struct Failover {
  // A node this far behind the last recorded position is promoted only on an explicit override.
  std::int64_t max_lag = 1 << 20;
  int max_per_minute = 10;
  // How long a planned handover waits for the successor to catch up.
  Duration handover_timeout = 10s;
  Duration fencer_check_interval = 60s;
  bool failsafe = false;
  // A standby that lacks what the active held this long ago no longer counts as replicating.
  Duration max_delay = 5s;
  // For all the copies of discarded data in the state directory together.
  std::int64_t max_saved_bytes = std::int64_t{1} << 30;
};

enum class WatchdogMode { off, automatic, required };

struct Watchdog {
  WatchdogMode mode = WatchdogMode::off;
  std::string device = "/dev/watchdog";
};

// The longest timeout with which a device covers a lease, or zero. Two of them and a renewal must fit.
constexpr std::chrono::seconds watchdog_timeout(Duration lease) {
  return std::chrono::floor<std::chrono::seconds>(lease * 2 / 5);
}

struct VirtualIp {
  std::string address;  // Numeric.
  int prefix = 0;
  std::string interface;
};

struct Settings {
  std::string cluster;
  Node node;
  Status status;
  Coordination coordination;
  healthcheck::Settings health;  // Only with a preset may it have no checks.
  Hooks hooks;                   // With a preset, each hook that is set replaces that one action.
  std::optional<Preset> preset;
  std::vector<Fencer> fencing;  // Never empty: the default is peer, then lease.
  Failover failover;
  log::Level log_level = log::Level::info;
  Watchdog watchdog;
  std::optional<VirtualIp> virtual_ip;
  log::Format log_format{};
};

// An ensemble member that runs alone, with no sidecar.
struct MemberSettings {
  server::Settings server;
  log::Level log_level = log::Level::info;
  std::optional<Endpoint> metrics;  // Where it serves them, if it does.
  log::Format log_format{};
  TlsPolicy metrics_tls;
};

}  // namespace tanist::config
