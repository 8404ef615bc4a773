#include "controller/presets/redis/info.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

namespace tanist::controller::redis {
namespace {

// What a replica reports as slave_repl_offset when it remembers no primary. No real stream is one byte long.
// master_link_down_since_seconds cannot tell: it is also -1 after a demotion and a restart from an RDB file.
constexpr std::int64_t kNeverSynchronised = 1;

}  // namespace

Info::Info(const std::string& reply) {
  for (const absl::string_view line : absl::StrSplit(reply, "\r\n")) {
    std::pair<std::string, std::string> field = absl::StrSplit(line, absl::MaxSplits(':', 1));
    const std::string& name = fields_.insert(std::move(field)).first->first;
    if (int database = 0; name.starts_with("db") && absl::SimpleAtoi(name.substr(2), &database))
      keys_[database] = number(name, "keys");
  }
}

std::string Info::text(std::string_view field) const {
  const auto found = fields_.find(field);
  return found == fields_.end() ? "" : found->second;
}

std::int64_t Info::number(std::string_view field) const {
  std::int64_t value = 0;
  return absl::SimpleAtoi(text(field), &value) ? value : 0;
}

std::int64_t Info::number(std::string_view field, std::string_view part) const {
  const std::string whole = text(field);
  for (const absl::string_view item : absl::StrSplit(whole, ',')) {
    const std::pair<std::string, std::string> named = absl::StrSplit(item, '=');
    if (std::int64_t value = 0; named.first == part && absl::SimpleAtoi(named.second, &value)) return value;
  }
  return 0;
}

ServiceRole Info::role() const {
  if (text("role") == "master") return ServiceRole::active;
  return text("role") == "slave" ? ServiceRole::standby : ServiceRole::unknown;
}

std::string Info::fingerprint() const {
  std::string word = text("tcp_port") + ':';
  for (const char letter : text("config_file")) {
    const bool plain = absl::ascii_isalnum(letter) || absl::StrContains("/._-", letter);
    word += plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return word;
}

Observation Info::observation() const {
  Observation seen{.role = role(),
                   .instance = instance(),
                   .loading = loading(),
                   .fingerprint = fingerprint(),
                   .durable = number("aof_enabled") != 0};
  if (seen.role == ServiceRole::active) {
    seen.replicas = static_cast<int>(number("connected_slaves"));
    if (failing_over()) {
      seen.strain = Strain::busy;
      seen.strain_cause = "its own FAILOVER command holds writes back";
    }
  } else if (seen.role == ServiceRole::standby) {
    seen.replicating = text("master_link_status") == "up";
    seen.never_promote = text("slave_priority") == "0";
    const auto port = static_cast<std::uint16_t>(number("master_port"));
    if (port != 0) seen.upstream = Endpoint{text("master_host"), port};
  }
  if (seen.loading || seen.role == ServiceRole::unknown) return seen;
  seen.has_data = !keys_.empty();
  for (const auto& [database, count] : keys_) seen.keys += count;
  // One that lost its primary while its clients were paused forgets it too, but keeps its backlog.
  if (number("slave_repl_offset") != kNeverSynchronised || number("repl_backlog_active") != 0)
    seen.position = position();
  return seen;
}

Position Info::position() const {
  Position position{.lineage = text("master_replid"), .offset = number("master_repl_offset")};
  // Redis gives the first offset that the two lineages do not share, or -1.
  if (const std::int64_t first_own = number("second_repl_offset"); first_own > 0) {
    position.parent = text("master_replid2");
    position.branch = first_own - 1;
  }
  return position;
}

}  // namespace tanist::controller::redis
