#include "controller/presets/postgresql/slots.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/timelines.h"
#include "support/log.h"
#include "support/secrets.h"

namespace tanist::controller::postgresql {
namespace {

constexpr std::size_t kLongestPlainName = 40;
constexpr std::size_t kDigestBytes = 6;
constexpr int kFirstVersionWithFailoverSlots = 17;
constexpr const char* kHoldConsumersFor = "synchronized_standby_slots";

}  // namespace

std::string slot_name(const std::string& node) {
  std::string plain = absl::AsciiStrToLower(node.substr(0, kLongestPlainName));
  std::ranges::replace_if(plain, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  if (plain == node) return kSlotPrefix + plain;
  return fmt::format("{}{}_{}", kSlotPrefix, plain, to_hex(sha1(node).substr(0, kDigestBytes)));
}

std::string slot_names(const std::vector<std::string>& nodes) {
  return absl::StrJoin(nodes, ",",
                       [](std::string* text, const std::string& node) { *text += slot_name(node); });
}

bool has_our_slots(const DataDirectory& data) {
  return std::ranges::any_of(data.list("pg_replslot"),
                             [](const std::string& slot) { return slot.starts_with(kSlotPrefix); });
}

void create_slot(Connection& server, const std::string& node, const Deadline& deadline) {
  server.query(deadline, R"(
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
    WHERE slot_name = $1 AND wal_status = 'lost' AND NOT active)",
               {slot_name(node)});
  server.query(deadline, R"(
    SELECT pg_create_physical_replication_slot($1, true)
    WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1))",
               {slot_name(node)});
}

void keep_slots(const LocalDatabase& db, Connection& server, const ReplicationConfig& replication,
                const Control& earlier, const Deadline& deadline) {
  const Control latest = db.data.control();
  std::vector<std::string> nodes(replication.retentions.size());
  std::ranges::transform(replication.retentions, nodes.begin(), &WalRetention::node);
  server.query(deadline, R"(
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
    WHERE starts_with(slot_name, $1) AND slot_name <> ALL (string_to_array($2, ',')) AND NOT active)",
               {kSlotPrefix, slot_names(nodes)});
  for (const WalRetention& retention : replication.retentions) {
    // A former primary's slots keep their standbys' last feedback, and pass it on to hold up vacuum for good.
    server.query(deadline, R"(
      SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots, pg_control_checkpoint()
      WHERE slot_name = $1 AND NOT active AND coalesce(xmin, catalog_xmin) IS NOT NULL AND pg_is_in_recovery()
            AND checkpoint_lsn - pg_lsn '0/0' < $2)",
                 {slot_name(retention.node), std::to_string(retention.held)});
    create_slot(server, retention.node, deadline);
    // No further than the last checkpoint that the node has, from which a rewind would begin.
    const Control& checkpoint = latest.checkpoint < retention.held ? latest : earlier;
    if (checkpoint.checkpoint >= retention.held || checkpoint.timeline != latest.timeline) continue;
    const bool for_archive = retention.node == db.node && replication.archived;
    const std::int64_t goal =
        std::min(checkpoint.redo, for_archive ? replication.archived->offset : retention.held);
    server.query(deadline, R"(
      SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots
      WHERE slot_name = $1 AND NOT active AND restart_lsn < $2)",
                 {slot_name(retention.node), format_lsn(goal)});
  }
}

void arrange_failover_slots(const LocalDatabase& db, Connection& server, const ReplicationConfig& replication,
                            const Deadline& deadline) {
  if (db.data.major_version() < kFirstVersionWithFailoverSlots) return;
  const bool wanted = !replication.failover_slots.empty();
  std::vector<std::string> successors;
  for (const WalRetention& retention : replication.retentions) {
    if (wanted && replication.active && retention.successor) successors.push_back(retention.node);
  }
  DataDirectory::Parameters settings;
  const bool ours = db.data.setting(kHoldConsumersFor).starts_with(kSlotPrefix) ||
                    server.value(deadline, "SELECT current_setting($1)", {kHoldConsumersFor}).empty();
  if (ours)
    settings[kHoldConsumersFor] = successors.empty() ? std::nullopt : std::optional(slot_names(successors));
  if (wanted && !replication.active) {
    // What is left from its time as the primary would keep the copy of the same name from being made.
    for (const Row& slot : server.query(deadline, R"(
      SELECT slot_name, pg_drop_replication_slot(slot_name) FROM pg_replication_slots
      WHERE failover AND NOT synced AND NOT active AND slot_name = ANY (string_to_array($1, ',')) AND pg_is_in_recovery())",
                                        {absl::StrJoin(replication.failover_slots, ",")})) {
      log::info("The logical slot {} is now on the active, and will be copied from there.", slot.at(0));
    }
    settings.insert({{"sync_replication_slots", "on"}, {"hot_standby_feedback", "on"}});
  }
  if (db.data.configure(settings)) reload_settings(db.data);
}

}  // namespace tanist::controller::postgresql
