#pragma once

#include <optional>

#include "controller/presets/postgresql/local_database.h"

// Whom a standby replicates from, and how it logs in there.
namespace tanist::controller::postgresql {

// In LocalDatabase::secrets. The first release kept it in the data directory.
inline constexpr const char* kPassfile = "tanist.pgpass";

// With no upstream it detaches. It works on a stopped server too.
void point_at(const LocalDatabase& db, const std::optional<Endpoint>& upstream);
// Gives the present credentials to an upstream that point_at has set. Any other is left alone.
void renew_upstream_login(const LocalDatabase& db);
// Whether point_at has ever set up this data directory, or the one that it was cloned from.
bool was_pointed(const DataDirectory& data);

}  // namespace tanist::controller::postgresql
