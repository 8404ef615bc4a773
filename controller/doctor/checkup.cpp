#include "controller/doctor/checkup.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/commands.h"
#include "controller/model/lease.h"
#include "controller/state/state_directory.h"

namespace tanist::controller {
namespace {

template <typename Method>
bool is_kind(const config::Fencer& fencer) {
  return std::holds_alternative<Method>(fencer.method);
}

// Whether it can succeed only while the victim's own host answers.
bool needs_victim(const config::Fencer& fencer, const std::string& victim) {
  const auto own = fencer.nodes.find(victim);
  const config::FenceMethod& method = own != fencer.nodes.end() ? own->second : fencer.method;
  if (const auto* ssh = std::get_if<config::SshFencer>(&method)) return ssh->host.empty();
  if (const auto* group = std::get_if<config::GroupFencer>(&method))
    return std::ranges::any_of(group->members, [&](const auto& one) { return needs_victim(one, victim); });
  return is_kind<config::PeerFencer>(fencer);
}

bool is_failing(const Bulletin& bulletin, std::size_t place) {
  return std::ranges::any_of(bulletin.fencers, [&](const FencerReadiness& found) {
    return found.fencer == place && found.target == bulletin.status.active &&
           found.state == Readiness::failing;
  });
}

// How long FenceRun takes against a silent host, if only the last fencer that can work does. Absent when
// none can.
std::optional<Duration> longest_fencing(const Bulletin& bulletin) {
  const std::vector<config::Fencer>& list = bulletin.settings->fencing;
  const Duration lease_over = Lease::outlasting(bulletin.prospects.active_overrun);
  // What the victim's sidecar is given to answer, and where the preset calls it, its service.
  const Duration moment = bulletin.prospects.active_lease / 20;
  const bool calls_service = config::traits_of(bulletin.settings->preset).acts_remotely;
  const bool has_lease = std::ranges::any_of(list, is_kind<config::LeaseFencer>);
  std::optional<Duration> longest;
  Duration spent{};
  for (std::size_t place = 1; place <= list.size(); ++place) {
    const config::Fencer& fencer = list[place - 1];
    if (is_kind<config::LeaseFencer>(fencer))
      return std::max({spent, lease_over, calls_service ? moment : Duration::zero()});
    const Duration grace = std::max(lease_over - spent, moment);
    spent +=
        has_lease && is_kind<config::PeerFencer>(fencer) ? std::min(fencer.timeout, grace) : fencer.timeout;
    if (!needs_victim(fencer, *bulletin.status.active) && !is_failing(bulletin, place)) longest = spent;
  }
  return longest;
}

StepLimits limits_of(const Bulletin& bulletin) {
  const healthcheck::Settings& health = bulletin.settings->health;
  const config::Hooks& hooks = bulletin.settings->hooks;
  const Duration round = std::max(health.interval, health.timeout);
  const Prospects& prospects = bulletin.prospects;
  // A standby is passed over once it is max_delay behind, as looks on both sides show that, and an active
  // that is cut off goes on for less than a lease.
  const Duration exposure = bulletin.settings->failover.max_delay +
                            2 * std::min<Duration>(health.interval, 1s) + 4 * prospects.slowest_look +
                            prospects.own_lease;
  return {.notice = health.interval + (health.fall - 1) * round + health.timeout,
          .demote = hooks.kill ? 2 * hooks.timeout : hooks.timeout,
          .expire = Lease::outlasting(prospects.active_lease),
          .elect = prospects.own_lease / 2 + 3 * prospects.slowest_look,
          .promote = hooks.timeout + prospects.own_look,
          .exposure = exposure};
}

void add_finding(Checkup& checkup, Severity severity, const char* topic, std::string_view code,
                 std::string text) {
  checkup.findings.push_back({severity, topic, checkup.node, std::string(code), std::move(text)});
}

void check_standby(Checkup& checkup, const Bulletin& bulletin) {
  const Prospects& prospects = bulletin.prospects;
  const NodeStatus& self = bulletin.status.self;
  const auto object = [&](const Reason& reason) {
    add_finding(checkup, Severity::problem, "standby", code_of(reason.why), sentence(reason));
  };
  // A broken link goes first, since it is the cause of most obstacles.
  const bool same =
      prospects.weakness && prospects.obstacle && prospects.weakness->why == prospects.obstacle->why;
  if (prospects.weakness && !same) object(*prospects.weakness);
  if (prospects.obstacle) return object(*prospects.obstacle);
  checkup.competes = true;
  if (prospects.weakness) return;
  const char* unit = checkup.counts_bytes ? " bytes" : "";
  add_finding(checkup, Severity::ok, "standby", "eligible",
              self.lag ? fmt::format("Eligible, with a lag of {0}{2} where {1}{2} is allowed.", *self.lag,
                                     bulletin.settings->failover.max_lag, unit)
                       : "Eligible, with no position to compare.");
}

// The same faults of a standby are among its obstacles.
void check_active(Checkup& checkup, const Bulletin& bulletin) {
  const Prospects& prospects = bulletin.prospects;
  if (!prospects.service.denied.empty()) {
    add_finding(checkup, Severity::problem, "service", code_of(Why::commands_denied),
                fmt::format("Only a kill could demote it, since it refuses what that needs: {}.",
                            prospects.service.denied));
  }
}

void check_service(Checkup& checkup, const Bulletin& bulletin) {
  const Prospects& prospects = bulletin.prospects;
  for (const std::string& hazard : prospects.service.hazards)
    add_finding(checkup, Severity::problem, "service", "unsafe_setting", hazard);
  for (const Notice& notice : prospects.service.notices)
    add_finding(checkup, Severity::warning, "service", notice.code, notice.text);
  if (const auto& setup = prospects.service.setup; setup && !setup->pending_restart.empty()) {
    add_finding(
        checkup, Severity::warning, "service", "pending_restart",
        fmt::format("These changes wait for `tanist restart`: {}.", fmt::join(setup->pending_restart, ", ")));
  }
  if (prospects.login_refused && !prospects.address_fault.empty()) {
    return add_finding(checkup, Severity::problem, "service", "login_refused",
                       fmt::format("No standby could begin to follow it: {}.", prospects.address_fault));
  }
  const bool told = prospects.obstacle && prospects.obstacle->detail == prospects.address_fault &&
                    checkup.active != checkup.node;
  if (prospects.address_fault.empty() || told) return;
  add_finding(checkup, checkup.active == checkup.node ? Severity::problem : Severity::warning, "service",
              code_of(Why::address_unreachable),
              fmt::format("node.address does not lead to its service: {}.", prospects.address_fault));
}

// When the lease lapses, `demote` and then `role` must end between the demotion's start and the kill.
void check_hook_times(Checkup& checkup, const Bulletin& bulletin) {
  const config::Hooks& hooks = bulletin.settings->hooks;
  const HookTimes& times = bulletin.prospects.service.hook_times;
  const Duration role = hooks.role ? times.look / (hooks.position ? 2 : 1) : Duration::zero();
  // Until it has run, it is taken to be as slow as the others.
  const Duration like_others = hooks.role ? role : times.slowest;
  const Duration demote = !hooks.demote                     ? Duration::zero()
                          : times.demote > Duration::zero() ? times.demote
                                                            : like_others;
  const Lease lease(bulletin.prospects.own_lease, {});
  const Duration allowed = lease.kill_at() - lease.demote_at();
  if (demote + role <= allowed) return;
  add_finding(
      checkup, Severity::problem, "hooks", "hooks_too_slow",
      fmt::format(
          "By the hooks' last runs, a confirmed demotion takes {}, and the lease leaves {} before the "
          "kill; raise coordination.session_timeout to {} or more.",
          to_text(demote + role), to_text(allowed),
          to_text(std::chrono::ceil<std::chrono::seconds>(5 * (demote + role)))));
}

void check_fencers(Checkup& checkup, const Bulletin& bulletin) {
  for (const FencerReadiness& found : bulletin.fencers) {
    if (found.target != checkup.active) continue;
    const bool failing = found.state == Readiness::failing;
    checkup.findings.push_back({failing ? Severity::warning : Severity::ok, "fencing", checkup.node,
                                fmt::format("fencer_{}", readiness_word(found.state)),
                                fmt::format("Fencer {} ({}) is {} for {}: {}.", found.fencer, found.kind,
                                            readiness_word(found.state), found.target, found.detail)});
  }
  if (const auto longest = longest_fencing(bulletin)) {
    checkup.limits.fence = *longest;
    return;
  }
  checkup.findings.push_back(
      {Severity::problem, "fencing", checkup.node, std::string(code_of(Why::cannot_fence)),
       fmt::format(
           "Each fencer is failing or needs {0}'s host to answer, so the loss of that host would wait "
           "for `tanist fence --confirm {0}`.",
           *checkup.active)});
}

void check_files(Checkup& checkup, const std::optional<FileTroubles>& files) {
  if (!files) {
    return add_finding(checkup, Severity::problem, "disk", "disk_hangs",
                       "The state directory, or a hook's program, is on a mount that does not answer.");
  }
  if (files->state_directory) {
    add_finding(checkup, Severity::problem, "disk", "state_unwritable",
                fmt::format("It cannot keep its state: {}.", *files->state_directory));
  }
  const std::string_view needed = checkup.active == checkup.node ? "demote" : "promote";
  for (const BrokenHook& hook : files->hooks) {
    add_finding(checkup, hook.name == needed ? Severity::problem : Severity::warning, "hooks", "hook_missing",
                fmt::format("The {} hook cannot run: {}.", hook.name, hook.cause));
  }
}

}  // namespace

FileTroubles find_file_troubles(const config::Settings& settings) {
  const config::Hooks& hooks = settings.hooks;
  std::vector<BrokenHook> broken;
  const auto look_for = [&](const char* name, const std::optional<Command>& hook) {
    const std::optional<std::string> program = hook ? config::first_program(*hook) : std::nullopt;
    const std::string cause = program ? config::why_it_cannot_run(*program, hook->directory) : "";
    if (!cause.empty()) broken.push_back({name, *program + " " + cause});
  };
  look_for("promote", hooks.promote);
  look_for("demote", hooks.demote);
  look_for("kill", hooks.kill);
  look_for("follow", hooks.follow);
  look_for("role", hooks.role);
  look_for("position", hooks.position);
  return {std::move(broken), state_directory_trouble(settings.node.state_dir)};
}

Checkup check_up(const Bulletin& bulletin, const std::optional<FileTroubles>& files, Instant now) {
  const Status& status = bulletin.status;
  const auto& ensemble = bulletin.settings->coordination.ensemble;
  Checkup checkup{.cluster = status.cluster,
                  .node = status.self.node,
                  .active = status.active,
                  .reason = status.reason,
                  .reason_code = status.reason_code,
                  .member = ensemble ? ensemble->id : 0,
                  .limits = limits_of(bulletin),
                  .counts_bytes = !bulletin.settings->hooks.position};
  if (now > bulletin.live_until) {
    add_finding(checkup, Severity::problem, "sidecar", "controller_stalled", "Its controller has stalled.");
  } else if (status.active == checkup.node) {
    check_active(checkup, bulletin);
  } else if (status.active) {
    check_standby(checkup, bulletin);
    if (status.self.priority != 0) check_fencers(checkup, bulletin);
  }
  check_service(checkup, bulletin);
  check_hook_times(checkup, bulletin);
  check_files(checkup, files);
  return checkup;
}

}  // namespace tanist::controller
