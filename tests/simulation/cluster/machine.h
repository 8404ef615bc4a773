#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "controller/guard/logic/marker.h"
#include "controller/model/guard_messages.h"
#include "controller/model/reason.h"
#include "controller/model/records.h"
#include "coordination/client/options.h"
#include "coordination/wire/operations.h"
#include "tests/simulation/cluster/host_clock.h"
#include "tests/simulation/cluster/model_service.h"
#include "tests/simulation/network.h"

namespace tanist::simulation {

inline constexpr HostId kPowerSwitchHost = 90;
inline constexpr HostId kOperatorHost = 91;
inline constexpr int kPowerSwitchPort = 623;

// A host's name is its number.
inline Endpoint endpoint_at(HostId host, int port) {
  return {std::to_string(host), static_cast<std::uint16_t>(port)};
}
inline HostId host_of(const Endpoint& endpoint) { return std::stoi(endpoint.host); }

// `late` ends just within the timeout. `lie` exits 0 with nothing done. The last two are for a promotion that
// no timeout bounds: `slow` is long and shows its progress, and `stuck` never ends.
enum class Mischief { none, fail, hang, late, lie, slow, stuck };

// What is wrong on a host until somebody puts it right.
struct Ailments {
  Mischief promote{};
  Mischief demote{};
  Mischief follow{};
  Mischief look{};
  Mischief probe{};
  Mischief command_fencer{};
  controller::SavedData::Outcome saving{};
  bool kill_fails = false;
  bool replication_stalls = false;
  Mischief resource_start{};
  Mischief resource_stop{};

  bool operator==(const Ailments&) const = default;
};

// A unit or a mount, which goes on running when its guard dies.
struct ModelResource {
  bool running = false;
  bool by_hand = false;  // Something other than a guard started it.
  std::function<void()> on_change;
};

// What becomes of a request as the connection to the ensemble is reset.
enum class Mishap { none, request_lost, reply_lost };
using MishapPlan = std::function<Mishap(const wire::Request&)>;

struct Announcement {
  Instant at;
  controller::Reason reason;
};

// What the processes of one host share, and what outlives them.
struct Machine {
  void record(std::string_view event) const { scheduler.record(settings->node.name, event); }
  [[nodiscard]] bool reaches(const Machine& other) const {
    return host == other.host || (network.passes(host, other.host) && network.passes(other.host, host));
  }

  Scheduler& scheduler;
  Network& network;
  HostId host;
  std::shared_ptr<const config::Settings> settings;
  client::Options client_options;
  ModelService service;
  HostClock clock{scheduler};

  // The state directory.
  int installations = 0;
  Instant disk_hangs_until;
  std::set<std::int64_t> saved_writes;
  std::optional<controller::PersistedState> persisted;
  std::optional<controller::GuardMarker> guard_marker;
  std::vector<controller::Killed> guard_kills;  // Those that no sidecar has heard of.
  std::shared_ptr<Process> guard_lock_holder;

  // One for each in the settings. When they are the service, it takes writes while the last one runs.
  std::vector<ModelResource> resources;
  Instant resource_failed_at = Instant::min();
  bool hands_off = false;  // As its sidecar last told its guard.
  Ailments ailments;
  MishapPlan mishaps;

  std::function<Machine*(HostId)> find_machine;  // Null for a host that has no node.
  std::function<Machine*(const std::string&)> find_machine_named;
  std::function<std::vector<Machine*>()> all_machines;

  // For the referee.
  std::function<void()> on_kill;  // Just before it takes effect.
  // After a write to the term znode has committed.
  std::function<void(const wire::Stat&, const std::string& claim, Instant asked_at)> on_state_written;
  std::optional<controller::Arm> grant;       // The latest, until its sidecar hears of a confirmed demotion.
  std::optional<controller::Arm> last_grant;  // The same, until the host loses power.
  std::size_t writes_at_claim = 0;            // The least that its service can have won with.
  std::string recorded_state;  // The last cluster state that a sidecar here is known to have written.
  bool save_was_impossible = false;
  bool promotion_progresses = false;
  int followed_run = 0;  // The run of the server that the guard last told this one to follow.
  std::function<void(controller::Epoch)> on_promotion;  // Just before it takes effect.
  std::function<void()> on_new_timeline;
  std::function<void(controller::Epoch)> on_resources_up;  // A promotion, or a restart in place.
  std::function<void(const Writes&)> on_released;          // A gateway has shown these to a client.
  std::function<void(const Machine& source, const Writes& erased)> on_rewind;
  std::function<void(const controller::Reason&)> on_announcement;
  std::vector<Announcement> announcements;
  int tasks_run = 0;
  // When a demotion first went wrong with no way to kill, since the service became the primary.
  std::optional<Instant> demotion_thwarted_at;
  bool kill_failed = false;
  // The last time that the sidecar was not running, or not hearing promptly from the ensemble.
  Instant out_of_touch_at = Instant::min();
};

}  // namespace tanist::simulation
