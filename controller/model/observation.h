#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/endpoint.h"
#include "support/time.h"

namespace tanist::controller {

// The fencing token: it rises with every promotion in a cluster, from 1.
enum class Epoch : std::int64_t { none = 0 };

// How much of the replicated data a service holds. Offsets compare only within one lineage.
struct Position {
  std::string lineage;  // Redis's replication id. Empty for a service that has only one.
  std::int64_t offset = 0;
  std::string parent;       // The lineage that this one branched from, if any ...
  std::int64_t branch = 0;  // ... and the last offset that the two share.
  // Numbers the lineages, each above its parent: PostgreSQL's timeline. 0 where there is no such thing.
  std::int64_t generation = 0;

  bool operator==(const Position&) const = default;
};

enum class ServiceRole {
  unknown,  // It did not answer, or there is no way to ask.
  active,
  standby,
  stopped,  // Known not to be running.
};

// How a service that is alive falls short of serving.
enum class Strain {
  none,
  busy,      // It says so, or its process is visibly working. Another node might do better.
  refusing,  // A full client table or a refused password, which would be the same on any node.
};

// The end of an attempt to copy data that is about to be erased.
struct SavedData {
  enum class Outcome {
    saved,
    impossible,  // Past the bound on disk, or forbidden by the service. Another attempt would be no better.
    failed,
  };

  std::string id;  // New for each attempt.
  Outcome outcome{};
  std::string path;
  std::int64_t bytes = 0;
  std::string cause;  // Why it was not saved, as a clause.

  bool operator==(const SavedData&) const = default;
};

// How long the hooks took when they last ran. Zero for one that has not.
struct HookTimes {
  Duration look{};  // `role` and `position` together.
  Duration demote{};
  Duration slowest{};  // Of any one hook.

  bool operator==(const HookTimes&) const = default;
};

// Something that an operator should know of a service, and that bars no failover.
struct Notice {
  std::string code;  // Stable, as a reason's is.
  std::string text;  // Whole sentences.

  bool operator==(const Notice&) const = default;
};

// How a server that the preset runs is set up. The other nodes are told.
struct ServerSetup {
  std::string application_name;  // By which a primary knows it.
  std::string settings;          // Those that should be alike on every node, as lines of name=value.
  std::vector<std::string> pending_restart;
  // Of the limits in which a standby may not be below its primary, a restart would change some so.
  bool lowers_limits = false;
  bool raises_limits = false;
  bool delayed = false;             // It applies late on purpose.
  bool own_standby_names = false;   // The user says whom its commits wait for.
  bool commits_never_wait = false;  // Its settings let a commit return before any standby has it.
  bool waits_from_start = false;    // Even the first commit after a start waits for the named standbys.
  std::vector<std::string> failover_slots;  // Its logical slots that should follow a failover.
  std::string wal_dir;                      // Empty when the log lies in the data directory.
  std::vector<std::string> confirmers;      // The application names of a primary's synchronous standbys.

  bool operator==(const ServerSetup&) const = default;
};

// One look at the local service.
struct Observation {
  ServiceRole role = ServiceRole::unknown;
  std::string instance;  // Changes when the service restarts. Empty when it cannot tell.
  // Absent while it cannot be read, and for a standby that is loading or has never synchronised.
  std::optional<Position> position;
  std::optional<bool> has_data;
  std::optional<Endpoint> upstream;  // Whom a standby is told to replicate from.
  std::optional<bool> replicating;   // Whether its link to the upstream is up.
  bool loading = false;              // It is reading its data in, so the rest may be incomplete.
  bool killable = false;             // Whether the guard has a way to kill it, or a watchdog runs.
  bool local = false;                // The preset has proved that its process runs on this host.
  bool port_refused = false;  // The demote hook has failed, and node.address then refused a connection.
  bool was_primary = false;   // We found a stopped primary and started it as a standby, which it still is.
  std::string activity;       // Slow work on its data, as a predicate: "is being cloned from a (40% done)".
  Strain strain{};
  std::string strain_cause;  // As a clause: "a script is running".
  // Why it cannot serve clients from this host, though it may answer: "the virtual IP's interface is down".
  std::string fault;
  // Tells this installation from another, and outlives a restart: Redis's port and config file. Empty when
  // it cannot tell.
  std::string fingerprint;
  std::string denied;  // The commands that a change of role needs and the service refuses us. Else empty.
  bool never_promote = false;  // Its own settings say so, as Redis's replica-priority 0 does.
  bool durable = false;        // It logs each write, so a restart loses none but may lose the position.
  bool fsyncs = false;         // It also syncs that log before it answers, so a power cut loses none either.
  std::int64_t keys = 0;       // How many it holds, where it counts them.
  std::string would_evict;     // Why a promotion would make it drop data, as a clause. Else empty.
  // The offset replayed, where a standby applies later than it receives.
  std::optional<std::int64_t> applied;
  // Where its last whole record ends, if what it has received may end in part of one.
  std::optional<std::int64_t> whole;
  bool waits_for_readers = false;  // Only queries hold its replay up, and a promotion would end them.
  std::optional<int> replicas;     // How many are attached to an active, in any state.
  std::string link_error;          // Why a standby's link is down, as a clause, where that is known.
  // Sentences on settings under which it could take writes without the lock, or none with it.
  std::vector<std::string> hazards;
  int needed_replicas = 0;         // As the active, it refuses writes while fewer are attached.
  std::optional<SavedData> saved;  // The latest attempt of this guard that has ended.
  HookTimes hook_times;

  bool hands_off = false;  // The guard changes nothing, as HandsOff has told it.

  // These are for resources.
  bool holds_resources = false;        // One of them may be running.
  std::string resource_trouble;        // Why another node would run them better, as a clause. Else empty.
  std::int64_t resource_restarts = 0;  // Rises when one dies, or anybody restarts it.
  // How long past a kill those that cannot be killed may take to stop. Absent when this look cannot tell.
  std::optional<Duration> overrun;

  // The rest is for a server that the preset runs.
  bool resumable = false;        // It is a primary that was shut down cleanly, and can go on from `position`.
  bool ran_as_primary = false;   // Its files say so, even after a crash, and it has followed nobody since.
  bool fed_by_stranger = false;  // It is a standby that something else set up, whether or not its link is up.
  std::string stranded;          // Why it cannot go on without a restart, as a clause. Else empty.
  // The most that any synchronous standby of a primary has confirmed. Absent while none streams.
  std::optional<std::int64_t> confirmed;
  // What it has archived as a primary: its log up to `offset`, and each lineage's history up to `generation`.
  std::optional<Position> archived;
  bool archiving = false;  // It has shut down, and its archiver is still at work.
  std::optional<ServerSetup> setup;
  std::vector<Notice> notices;

  bool operator==(const Observation&) const = default;
};

}  // namespace tanist::controller
