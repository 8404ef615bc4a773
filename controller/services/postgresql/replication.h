#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/services/postgresql/connection.h"
#include "controller/services/postgresql/site.h"
#include "controller/services/task.h"

// Slots, upstreams and synchronous standbys.
namespace tanist::controller::postgresql {

inline constexpr const char* kStandbyNames = "synchronous_standby_names";
inline constexpr const char* kPassfile = "tanist.pgpass";

// Also the node's application_name. No two nodes share one, however their names are spelt.
std::string slot_name(const std::string& node);
std::string standby_names(const std::vector<std::string>& nodes);
bool has_our_slots(const DataDirectory& data);

// With no upstream it detaches. It works on a stopped server too.
void point_at(const Site& site, const std::optional<Endpoint>& upstream);
// Gives the present credentials to an upstream that point_at has set. Any other is left alone.
void renew_upstream_login(const Site& site);

void create_slot(Connection& server, const std::string& node, const Patience& patience);
// Leaves the server with a slot for each of these nodes, and no other slot of ours that is idle.
void keep_slots(Connection& server, const std::vector<Keep>& keeps, const Patience& patience);

// Returns once no other standby's word can release a commit. With no list, it only removes one of ours.
void require_standbys(const Site& site, Connection& server,
                      const std::optional<std::vector<std::string>>& nodes, const Patience& patience);
// Returns once a synchronous standby holds all that the primary had flushed at the call.
void await_synchronous_standby(Connection& primary, const Patience& patience);
// A waiting commit is released only by a standby's next reply, and one that is idle replies every 10 s.
void provoke_replies(Connection& primary, const Patience& patience);

}  // namespace tanist::controller::postgresql
