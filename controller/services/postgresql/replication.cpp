#include "controller/services/postgresql/replication.h"

#include <algorithm>
#include <csignal>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "controller/services/postgresql/postmaster.h"
#include "support/secrets.h"

namespace tanist::controller::postgresql {
namespace {

constexpr const char* kSlotPrefix = "tanist_";
constexpr std::size_t kLongestPlainName = 40;
constexpr std::size_t kDigestBytes = 6;

void reload_with(const DataDirectory& data, const std::map<std::string, std::string>& settings) {
  data.configure(settings);
  if (const std::optional<Postmaster> postmaster = find_postmaster(data)) postmaster->signal(SIGHUP);
}

std::vector<std::string> slot_names(const std::vector<std::string>& nodes) {
  std::vector<std::string> names(nodes.size());
  std::ranges::transform(nodes, names.begin(), slot_name);
  return names;
}

// Returns a primary_conninfo. Any superuser can read that, and the server logs each change to it, so the
// password goes into a file, which the WAL receiver reads at each login.
std::string prepare_login(const Site& site, const Endpoint& upstream) {
  const Credentials credentials = site.credentials();
  Parameters parameters = parameters_for(credentials, upstream);
  parameters["application_name"] = slot_name(site.node);
  if (!credentials.password.empty()) {
    const std::string line =
        "*:*:*:*:" + absl::StrReplaceAll(credentials.password, {{"\\", "\\\\"}, {":", "\\:"}}) + '\n';
    if (site.data.read(kPassfile) != line) site.data.write(kPassfile, line);
    parameters["passfile"] = site.data.path / kPassfile;
  }
  return to_conninfo(parameters);
}

}  // namespace

std::string slot_name(const std::string& node) {
  std::string plain = absl::AsciiStrToLower(node.substr(0, kLongestPlainName));
  std::ranges::replace_if(plain, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  if (plain == node) return kSlotPrefix + plain;
  return fmt::format("{}{}_{}", kSlotPrefix, plain, to_hex(sha1(node).substr(0, kDigestBytes)));
}

std::string standby_names(const std::vector<std::string>& nodes) {
  // The bare prefix is nobody's name, so commits wait.
  return fmt::format("ANY 1 ({}{})", nodes.empty() ? kSlotPrefix : "", fmt::join(slot_names(nodes), ", "));
}

bool has_our_slots(const DataDirectory& data) {
  return std::ranges::any_of(
      std::filesystem::directory_iterator(data.path / "pg_replslot"),
      [](const auto& slot) { return slot.path().filename().native().starts_with(kSlotPrefix); });
}

void point_at(const Site& site, const std::optional<Endpoint>& upstream) {
  if (!upstream) return reload_with(site.data, {{"primary_conninfo", ""}});
  const std::string conninfo = prepare_login(site, *upstream);
  if (site.data.read(kStandbySignal) != "") site.data.write(kStandbySignal, "");
  std::map<std::string, std::string> settings{{"primary_conninfo", conninfo},
                                              {"primary_slot_name", slot_name(site.node)},
                                              {"recovery_target_timeline", "latest"}};
  // Spares its promotion the checkpoint in require_standbys.
  if (site.settings.synchronous) settings[kStandbyNames] = standby_names({});
  reload_with(site.data, settings);
}

void renew_upstream_login(const Site& site) {
  const std::string before = site.data.setting("primary_conninfo");
  Parameters parameters = from_conninfo(before);
  if (parameters["application_name"] != slot_name(site.node)) return;
  const std::string after =
      prepare_login(site, {parameters["host"], static_cast<std::uint16_t>(to_number(parameters["port"]))});
  if (after != before) reload_with(site.data, {{"primary_conninfo", after}});
}

void create_slot(Connection& server, const std::string& node, const Patience& patience) {
  server.query(patience, R"(
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
    WHERE slot_name = $1 AND wal_status = 'lost' AND NOT active)",
               {slot_name(node)});
  server.query(patience, R"(
    SELECT pg_create_physical_replication_slot($1, true)
    WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1))",
               {slot_name(node)});
}

void keep_slots(Connection& server, const std::vector<Keep>& keeps, const Patience& patience) {
  std::vector<std::string> nodes(keeps.size());
  std::ranges::transform(keeps, nodes.begin(), &Keep::node);
  server.query(patience, R"(
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
    WHERE starts_with(slot_name, $1) AND slot_name <> ALL (string_to_array($2, ',')) AND NOT active)",
               {kSlotPrefix, fmt::format("{}", fmt::join(slot_names(nodes), ","))});
  for (const Keep& keep : keeps) {
    const Row arguments{slot_name(keep.node), std::to_string(keep.held)};
    // A former primary's slots keep their standbys' last feedback, and pass it on to hold up vacuum for good.
    server.query(patience, R"(
      SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots, pg_control_checkpoint()
      WHERE slot_name = $1 AND NOT active AND xmin IS NOT NULL AND pg_is_in_recovery()
            AND checkpoint_lsn - pg_lsn '0/0' < $2)",
                 arguments);
    create_slot(server, keep.node, patience);
    // No further than the last checkpoint that the node has, from which a rewind would begin.
    server.query(patience, R"(
      SELECT pg_replication_slot_advance(slot_name, redo_lsn) FROM pg_replication_slots, pg_control_checkpoint()
      WHERE slot_name = $1 AND NOT active AND restart_lsn < redo_lsn AND checkpoint_lsn - pg_lsn '0/0' < $2)",
                 arguments);
  }
}

void require_standbys(const Site& site, Connection& server,
                      const std::optional<std::vector<std::string>>& nodes, const Patience& patience) {
  if (!nodes) {
    if (absl::StrContains(site.data.setting(kStandbyNames), kSlotPrefix))
      reload_with(site.data, {{kStandbyNames, ""}});
    return;
  }
  const std::string before = server.value(patience, "SELECT current_setting($1)", {kStandbyNames});
  const std::string wanted = standby_names(*nodes);
  if (before != wanted) reload_with(site.data, {{kStandbyNames, wanted}});
  // Each WAL sender reads the setting for itself, and then publishes its priority.
  const Row arguments{kStandbyNames, wanted, fmt::format("{}", fmt::join(slot_names(*nodes), ","))};
  const auto in_force = [&] {
    return server.value(patience, R"(
      SELECT current_setting($1) = $2 AND NOT EXISTS (
        SELECT FROM pg_stat_replication
        WHERE sync_priority > 0 AND application_name <> ALL (string_to_array($3, ','))))",
                        arguments) == "t";
  };
  patience.until(in_force, "PostgreSQL to take up synchronous_standby_names");
  // Sessions begin to wait only when the checkpointer has read it, as it does before each checkpoint.
  if (before.empty()) server.query(patience, "CHECKPOINT");
}

void await_synchronous_standby(Connection& primary, const Patience& patience) {
  const Row flushed = primary.row(patience, "SELECT pg_current_wal_flush_lsn()");
  const auto held = [&] {
    return !primary
                .query(patience,
                       "SELECT FROM pg_stat_replication WHERE sync_priority > 0 AND flush_lsn >= $1", flushed)
                .empty();
  };
  if (!patience.within(250ms, held, "a synchronous standby"))
    throw Failure("no synchronous standby has caught up");
}

void provoke_replies(Connection& primary, const Patience& patience) {
  // The least that writes to the log and flushes it.
  primary.query(patience, "SELECT txid_current(), pg_create_restore_point('tanist')");
}

}  // namespace tanist::controller::postgresql
