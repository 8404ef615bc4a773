#pragma once

#include <functional>

#include "controller/presets/redis/job.h"

// The steps that take a server out of the primary's role, for its own guard and for another node alike.
namespace tanist::controller::redis {

// Nothing can ever listen on port 0.
inline Words replicate_nobody() { return {"REPLICAOF", "127.0.0.1", "0"}; }
inline Words abort_failover() { return {"FAILOVER", "ABORT"}; }
// It outlasts a handover, even if the guard that would renew it is replaced.
Words pause_writes(Duration handover_timeout);

struct Demotion {
  Duration handover_timeout{};
  bool clients_owed = false;         // Its clients came for a primary, even if it is a replica by now.
  std::function<void()> on_loading;  // It has read more of its data, and must read all before it obeys.
};

// These three finish the job.
void demote(Job& job, const Demotion& how);
void drop_clients_and_unpause(Job& job);
void unpause(Job& job);

// Redis refuses this for a script that has written, so it loses nothing.
void end_script(Job& job, const OnReply& next);

}  // namespace tanist::controller::redis
