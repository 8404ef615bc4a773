#include "controller/presets/postgresql/replication.h"

#include <absl/strings/str_replace.h>

#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/slots.h"
#include "controller/presets/postgresql/synchronous.h"

namespace tanist::controller::postgresql {
namespace {

// Returns a primary_conninfo. Any superuser can read that, and the server logs each change to it, so the
// password goes into a file, which the WAL receiver reads at each login.
std::string prepare_login(const LocalDatabase& db, const Endpoint& upstream) {
  const Credentials credentials = replication_login(db.logins());
  Parameters parameters = parameters_for(credentials, upstream);
  parameters["application_name"] = slot_name(db.node);
  if (!credentials.password.empty()) {
    const std::string line =
        "*:*:*:*:" + absl::StrReplaceAll(credentials.password, {{"\\", "\\\\"}, {":", "\\:"}}) + '\n';
    if (db.secrets.read(kPassfile) != line) db.secrets.write(kPassfile, line);
    parameters["passfile"] = db.secrets.path / kPassfile;
  }
  return to_conninfo(parameters);
}

}  // namespace

void point_at(const LocalDatabase& db, const std::optional<Endpoint>& upstream) {
  DataDirectory::Parameters settings{{"primary_conninfo", ""}};
  if (upstream) {
    if (db.data.read(kStandbySignal) != "") db.data.write(kStandbySignal, "");
    settings = standby_names_until_promotion(db);
    settings.insert({{"primary_conninfo", prepare_login(db, *upstream)},
                     {"primary_slot_name", slot_name(db.node)},
                     {"recovery_target_timeline", "latest"}});
  }
  db.data.configure(settings);
  reload_settings(db.data);
}

void renew_upstream_login(const LocalDatabase& db) {
  Parameters parameters = from_conninfo(db.data.setting("primary_conninfo"));
  if (parameters["application_name"] == slot_name(db.node)) {
    const Endpoint upstream{parameters["host"], static_cast<std::uint16_t>(to_number(parameters["port"]))};
    if (db.data.configure({{"primary_conninfo", prepare_login(db, upstream)}})) reload_settings(db.data);
  }
  db.data.remove(kPassfile);
}

bool was_pointed(const DataDirectory& data) {
  return data.setting("primary_slot_name").starts_with(kSlotPrefix);
}

}  // namespace tanist::controller::postgresql
