#include "controller/presets/redis/rights.h"

#include <memory>
#include <vector>

#include <absl/strings/str_join.h>

#include "controller/presets/redis/demotion.h"

namespace tanist::controller::redis {
namespace {

struct Need {
  std::string name;
  Words real;
  // Passes the checks of name and rights, and then does nothing. Empty when there is no such form.
  Words harmless;
};

std::vector<Need> needs(bool replicaof) {
  std::vector<Need> all{
      {"REPLICAOF", replicate_nobody(), {"REPLICAOF", "127.0.0.1", "no-port"}},
      {"CLIENT PAUSE", pause_writes({}), {"CLIENT", "PAUSE", "no-time", "WRITE"}},
      {"CLIENT UNPAUSE", {"CLIENT", "UNPAUSE"}, {}},
      {"CLIENT KILL", {"CLIENT", "KILL", "TYPE", "normal"}, {"CLIENT", "KILL", "ID", "9223372036854775807"}},
  };
  if (!replicaof) all.erase(all.begin());
  return all;
}

Words dry_run_of(const Words& command, const std::string& user) {
  Words words{"ACL", "DRYRUN", user};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

}  // namespace

// ACL DRYRUN leaves no trace in ACL LOG or the error counts, but it takes Redis 7 and a right of its own.
void Rights::check(Job& job, bool needs_replicaof, const Then& then) {
  if (!may_dry_run_) return try_each(job, false, needs_replicaof, then);
  job.ask(dry_run_of({"INFO"}, connection_.user()), [this, &job, needs_replicaof, then](const Reply& reply) {
    if (reply.refusal == Refusal::forbidden) may_dry_run_ = false;
    try_each(job, reply.ok(), needs_replicaof, then);
  });
}

void Rights::try_each(Job& job, bool dry_run, bool needs_replicaof, const Then& then) {
  const auto denied = std::make_shared<Words>();
  const std::vector<Need> all = needs(needs_replicaof);
  for (const Need& need : all) {
    if (!dry_run && need.harmless.empty()) continue;
    const auto judge = [&job, dry_run, denied, then, name = need.name,
                        last = &need == &all.back()](const Reply& reply) {
      const bool forbidden = reply.refusal == Refusal::forbidden;
      if (!reply.answered() || (reply.shuts_out() && !forbidden)) return job.fail(name, reply);
      // Redis checks the name and the rights before it says BUSY or LOADING.
      const bool refused_dry = reply.ok() ? reply.text != "OK" : reply.text.starts_with("ERR Command");
      if (dry_run ? refused_dry : forbidden) denied->push_back(name);
      if (last) then(absl::StrJoin(*denied, ", "));
    };
    job.ask(dry_run ? dry_run_of(need.real, connection_.user()) : need.harmless, judge);
  }
}

}  // namespace tanist::controller::redis
