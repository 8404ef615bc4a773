#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/model/history_entry.h"
#include "controller/model/observation.h"
#include "controller/model/role.h"
#include "healthcheck/state.h"
#include "support/endpoint.h"
#include "support/time.h"

// What sidecars keep in znodes and on their own disks, as JSON. docs/reference/znodes.md describes it.
namespace tanist::controller {

inline constexpr int kRecordFormat = 1;
inline constexpr std::size_t kLargestRecord = std::size_t{64} * 1024;

struct Identity {
  std::string node;
  Endpoint address;
  Endpoint status;
  std::string installation_id;  // Random, and kept in the state directory.
  std::string process;          // Random, and new at every start.

  bool operator==(const Identity&) const = default;
};

// Whether both are sidecars of one service that share a state directory, and so never run at once.
inline bool same_installation(const Identity& left, const Identity& right) {
  return left.node == right.node && left.address == right.address &&
         left.installation_id == right.installation_id;
}

struct LockRecord {
  Identity holder;
  Duration lease{};
};

// A promotion, with what a successor needs in order to fence it.
struct Breadcrumb {
  Identity holder;
  Epoch epoch{};
  Duration lease{};
  Duration overrun{};     // How long past its lease a demotion may take, for want of a way to kill.
  bool stuck = false;     // Its demotion failed and it may be alive, so waiting proves nothing.
  bool restored = false;  // It comes from a node's disk, and there may have been a later one.
  // In failsafe mode, the nodes whose pledges together renew its lease. Only they can wait it out.
  std::vector<Identity> backers;
  std::string instance;     // The run of its service that was promoted, where the service tells.
  std::string fingerprint;  // Of that service, once its address is proved to lead to it.

  bool operator==(const Breadcrumb&) const = default;
};

// The lock holder's call for fresh positions. With a target, nodes answer until they reach it.
struct Poll {
  std::string id;
  std::optional<Position> target;

  bool operator==(const Poll&) const = default;
};

// Under synchronous replication, where the acknowledged commits are. Each is on `primary`. While `covered`,
// each is also at or below `floor`, or on one of `standbys`.
struct SyncStandbySet {
  std::string primary;
  std::int64_t generation = 0;        // Of the primary's lineage, which holds the floor.
  std::vector<std::string> standbys;  // Sorted.
  bool covered = false;
  std::optional<Position> floor;
  // For servers that hold their data in memory, the runs that the above is true of. The second is sorted.
  std::string primary_run;
  std::vector<std::string> standby_runs;

  bool operator==(const SyncStandbySet&) const = default;
};

// A lineage that the active's descends from, and the last offset that the two share.
struct Ancestor {
  std::string lineage;
  std::int64_t end = 0;

  bool operator==(const Ancestor&) const = default;
};

// What the last active knew of one node. Offsets count along the cluster state's position and its ancestors.
struct NodeNote {
  std::string node;
  Endpoint address;
  std::string fingerprint;              // Of its service, once its address is proved to lead to it.
  std::string demoted_instance;         // The run of that service that was last seen as a standby.
  bool lagging = false;                 // It had stopped keeping up while the active was still well.
  bool durable = false;                 // Its service logs each write, so a restart leaves it `held`.
  std::optional<std::int64_t> held;     // When it was last seen ...
  std::int64_t keys = 0;                // ... and how many keys that made.
  std::optional<std::int64_t> ceiling;  // It is away and not attached, so it holds no more than this.

  bool operator==(const NodeNote&) const = default;
};

enum class Management {
  managed,
  left,      // Nothing is promoted or demoted, and any service may be the active.
  adopting,  // The same, until a node serves. It may claim only once every node shows that it is safe.
};

// The cluster's state. Only the lock holder writes it, through a ClusterStateWriter, and its version proves
// who that is. With no holder, an operator's request may change `management`.
struct ClusterState {
  std::string cluster_id;
  std::string claim_id;  // Names the claim that wrote it.
  // A copy of the latest breadcrumb, so that deleting that znode by hand skips no fencing.
  std::optional<Breadcrumb> last;
  bool released = false;  // `last` is known to take no writes.
  bool serving = false;   // `last` holds the lock, and its promotion is confirmed.
  std::string last_active;
  std::optional<Position> position;      // The position of last_active.
  std::string successor;                 // Whom the last holder chose.
  bool drained = false;                  // The successor was seen to hold `position`, which is final.
  bool planned = false;                  // last_active is stepping down on purpose, so no lag is allowed.
  std::vector<std::string> known_nodes;  // Every node that an active has seen.
  std::optional<Poll> poll;
  std::optional<HistoryEntry> change;  // What is known so far of the change of active under way.
  std::int64_t generation = 0;         // The highest that a promotion was given, so that no two share one.
  std::optional<SyncStandbySet> sync_standbys;
  bool closed = false;              // last_active took no write after `position`.
  std::vector<Ancestor> ancestors;  // Newest first.
  std::vector<NodeNote> notes;
  std::optional<Position> archived;  // As in Observation, along `position` and its ancestors.
  Management management{};

  [[nodiscard]] bool lists(const std::string& node) const {
    return std::ranges::count(known_nodes, node) > 0;
  }
  [[nodiscard]] const NodeNote* note_on(const std::string& node) const {
    const auto found = std::ranges::find(notes, node, &NodeNote::node);
    return found != notes.end() ? &*found : nullptr;
  }
  [[nodiscard]] Epoch epoch() const { return last ? last->epoch : Epoch::none; }
  bool operator==(const ClusterState&) const = default;
};

// What a node keeps on its own disk, against the day that the ensemble is wiped.
struct PersistedState {
  std::string cluster_id;
  Breadcrumb last;
  std::optional<Position> position;
  std::vector<std::string> known_nodes;
  std::string fingerprint;      // Of this node's own service.
  bool left = false;            // The cluster was not managed when this node last heard.
  std::int64_t generation = 0;  // As in ClusterState. `position` is older if `last` never served.
  // Its service was a primary on these with no grant, and has not followed since.
  std::vector<std::string> stray_lineages;

  bool operator==(const PersistedState&) const = default;
};

struct StateFile {
  std::string installation_id;
  std::optional<PersistedState> persisted;
};

// From the most telling to the least.
enum class AddressState {
  proved,  // The very server that the node's sidecar sees answers there.
  other_server,
  open,  // Something takes connections, and does not say who it is.
  unreachable,
};

// What one node has found at another's address.
struct AddressReport {
  std::string node;
  std::string run;  // As NodeRecord::run() was when it asked.
  AddressState state{};
  std::string detail;  // Why it is unreachable, or why one that is open refused the login.

  bool operator==(const AddressReport&) const = default;
};

struct NodeRecord {
  Identity identity;
  Duration lease{};
  int priority = 0;
  Role role{};
  healthcheck::State health{};
  bool can_promote = false;  // Fit, not stopping, and with no recent failure to change its role.
  bool following = false;
  bool paused = false;  // This node has heard that the cluster is paused.
  ServiceRole service{};
  bool may_take_writes = false;
  bool demoted = false;  // Seen to be demoted, or dead. With no sign of life, a service may be neither.
  bool stuck = false;    // Its last demotion failed, and it may be alive.
  bool tells_position = false;
  std::optional<Position> position;
  std::optional<bool> has_data;
  std::optional<bool> replicating;
  bool has_upstream = false;
  std::optional<Endpoint> upstream;
  bool was_primary = false;
  std::string answered;  // The poll that `position` was read for.
  std::optional<PersistedState> persisted;
  std::string obstacle;  // The code of the reason why it is not fit.
  bool rate_limited = false;
  bool apart = false;      // Its data may not be this cluster's.
  bool hazardous = false;  // Its service has an unsafe setting.
  bool durable = false;
  bool fsyncs = false;
  std::int64_t keys = 0;
  bool local = false;  // Its service is proved to run on its host.
  std::string instance;
  std::string fingerprint;  // Empty until its address is proved to lead to its service.
  Duration look_time{};     // How long its hooks take to tell a position, in whole tenths of a second.
  std::vector<AddressReport> reports;
  // These are as in Observation.
  std::optional<std::int64_t> applied;
  bool resumable = false;
  std::optional<Position> archived;
  bool archiving = false;
  std::optional<ServerSetup> setup;
  // Where clients reach its gateway and Sentinel's protocol, if it has them.
  std::optional<Endpoint> gateway;
  std::optional<Endpoint> sentinel;
  // The number of the latest Directives that it has heard. Absent for a release that knows of none.
  std::optional<std::int64_t> directives;
  bool hands_off = false;  // Neither it nor its guard changes anything.

  [[nodiscard]] const std::string& name() const { return identity.node; }
  // Changes when its service restarts, or else its sidecar.
  [[nodiscard]] const std::string& run() const { return instance.empty() ? identity.process : instance; }
  bool operator==(const NodeRecord&) const = default;
};

// An operator's request for another active. It lapses when the epoch moves on.
struct HandoverRecord {
  std::string id;
  Epoch epoch{};
  std::optional<std::string> to;
  bool allow_data_loss = false;
  std::optional<std::string> refusal;  // Added by the active.
};

// An operator's word that the node promoted in this epoch is down.
struct VouchRecord {
  std::string node;
  Epoch epoch{};
  std::string by;
  std::string at;
};

// An operator's order for the server of one node. That node adds the last three fields.
struct MaintenanceRecord {
  std::string id;
  std::string node;
  bool reinit = false;  // Otherwise it is a restart.
  // The primary's restart is to follow, so one that would gain nothing until then is left out.
  bool before_primary = false;
  std::string by;
  std::string taken_by;  // The process of the sidecar that carries it out.
  std::optional<bool> done;
  std::string outcome;  // A sentence.
};

// The cluster is paused while this exists.
struct PauseRecord {
  std::string by;
  std::string at;
};

// Operators' standing orders.
struct Directives {
  std::int64_t number = 0;  // Rises with each change.
  std::vector<std::string> drained;
  std::vector<std::string> forgotten;  // A node that comes back takes its name off before it registers.
  Epoch leave{};                       // The active of this epoch is to leave the cluster as it is.

  [[nodiscard]] bool drains(const std::string& node) const { return std::ranges::count(drained, node) > 0; }
  [[nodiscard]] bool forgets(const std::string& node) const {
    return std::ranges::count(forgotten, node) > 0;
  }
  bool operator==(const Directives&) const = default;
};

struct HistoryRecord {
  std::vector<HistoryEntry> entries;  // Oldest first.
};

// Defined for each record above that is stored by itself.
template <typename Record>
std::string encode(const Record& record);
// Absent for text that is not such a record, or is one of a later format. Unknown keys are ignored.
template <typename Record>
std::optional<Record> decode(std::string_view text);

}  // namespace tanist::controller
