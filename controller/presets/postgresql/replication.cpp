#include "controller/presets/postgresql/replication.h"

#include <absl/strings/str_replace.h>

#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/slots.h"
#include "controller/presets/postgresql/synchronous.h"

namespace tanist::controller::postgresql {
namespace {

// Returns a primary_conninfo. Any superuser can read that, and the server logs each change to it, so the
// password goes into a file, which the WAL receiver reads at each login.
std::string prepare_login(const Site& site, const Endpoint& upstream) {
  const Credentials credentials = replication_login(site.logins());
  Parameters parameters = parameters_for(credentials, upstream);
  parameters["application_name"] = slot_name(site.node);
  if (!credentials.password.empty()) {
    const std::string line =
        "*:*:*:*:" + absl::StrReplaceAll(credentials.password, {{"\\", "\\\\"}, {":", "\\:"}}) + '\n';
    if (site.secrets.read(kPassfile) != line) site.secrets.write(kPassfile, line);
    parameters["passfile"] = site.secrets.path / kPassfile;
  }
  return to_conninfo(parameters);
}

}  // namespace

void point_at(const Site& site, const std::optional<Endpoint>& upstream) {
  DataDirectory::Settings settings{{"primary_conninfo", ""}};
  if (upstream) {
    if (site.data.read(kStandbySignal) != "") site.data.write(kStandbySignal, "");
    settings = standby_names_until_promotion(site);
    settings.insert({{"primary_conninfo", prepare_login(site, *upstream)},
                     {"primary_slot_name", slot_name(site.node)},
                     {"recovery_target_timeline", "latest"}});
  }
  site.data.configure(settings);
  reload_settings(site.data);
}

void renew_upstream_login(const Site& site) {
  Parameters parameters = from_conninfo(site.data.setting("primary_conninfo"));
  if (parameters["application_name"] == slot_name(site.node)) {
    const Endpoint upstream{parameters["host"], static_cast<std::uint16_t>(to_number(parameters["port"]))};
    if (site.data.configure({{"primary_conninfo", prepare_login(site, upstream)}}))
      reload_settings(site.data);
  }
  site.data.remove(kPassfile);
}

bool was_pointed(const DataDirectory& data) {
  return data.setting("primary_slot_name").starts_with(kSlotPrefix);
}

}  // namespace tanist::controller::postgresql
