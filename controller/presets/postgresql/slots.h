#pragma once

#include <string>
#include <vector>

#include "controller/model/task.h"
#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/local_database.h"

// Replication slots: ours, which keep WAL for each node, and the user's logical ones.
namespace tanist::controller::postgresql {

inline constexpr const char* kSlotPrefix = "tanist_";

// Also the node's application_name. No two nodes share one, however their names are spelt.
std::string slot_name(const std::string& node);
// Of these nodes, with commas between them.
std::string slot_names(const std::vector<std::string>& nodes);
bool has_our_slots(const DataDirectory& data);

void create_slot(Connection& server, const std::string& node, const Deadline& deadline);
// Leaves the server with a slot for each node that is kept, and no other slot of ours that is idle. Its own
// also keeps what is not yet archived.
// `earlier` is pg_control as of the last call. Under frequent checkpoints, no node is yet known to have the
// latest.
void keep_slots(const LocalDatabase& db, Connection& server, const ReplicationConfig& replication,
                const Control& earlier, const Deadline& deadline);
// From PostgreSQL 17, has a standby copy the active's failover slots, and has the active hold their consumers
// back until every possible successor has what they are sent.
void arrange_failover_slots(const LocalDatabase& db, Connection& server, const ReplicationConfig& replication,
                            const Deadline& deadline);

}  // namespace tanist::controller::postgresql
