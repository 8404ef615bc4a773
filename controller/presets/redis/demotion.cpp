#include "controller/presets/redis/demotion.h"

#include <memory>

#include <absl/strings/match.h>

#include "controller/presets/redis/info.h"
#include "support/log.h"

namespace tanist::controller::redis {
namespace {

constexpr Duration kPauseMargin = 10s;

// The role has changed by now, so a failure is no reason to have the server killed.
void warn_if_failed(const Job& job, const char* command, const Reply& reply) {
  if (!reply.ok()) log::warn("{} failed on {}: {}.", command, job.server(), reply.text);
}

void attempt_demotion(Job& job, const Demotion& how, bool just_relieved) {
  const auto was_replica = std::make_shared<bool>(false);
  job.ask({"INFO", "replication"}, [was_replica](const Reply& info) {
    *was_replica = Info(info.text).role() == ServiceRole::standby;
  });
  job.ask(replicate_nobody(), [&job, how, was_replica, just_relieved](const Reply& reply) {
    if (*was_replica && reply.answered() && !how.clients_owed) return unpause(job);
    if (reply.ok() || (*was_replica && reply.answered())) return drop_clients_and_unpause(job);
    const auto retry = [&job, how, reply] {
      job.retry("REPLICAOF", reply, [&job, how] { attempt_demotion(job, how, false); });
    };
    if (reply.refusal == Refusal::busy) {
      return end_script(job, [&job, how, retry, just_relieved](const Reply& ended) {
        // At once, to get in before the client sends its script again.
        ended.ok() && !just_relieved ? attempt_demotion(job, how, true) : retry();
      });
    }
    if (absl::StrContains(reply.text, "failing over") && !just_relieved) {
      // Our pause takes over from its own, so that no write gets in between.
      job.ask(pause_writes(how.handover_timeout), [](const Reply&) {});
      return job.ask(abort_failover(), [&job, how](const Reply&) { attempt_demotion(job, how, true); });
    }
    if (reply.refusal != Refusal::loading) return job.fail("REPLICAOF", reply);
    // Redis answers while it loads only between one chunk and the next.
    if (how.on_loading) how.on_loading();
    // The pause covers the moment between the end of loading and our next attempt.
    job.ask(pause_writes(how.handover_timeout), [retry](const Reply&) { retry(); });
  });
}

}  // namespace

Words pause_writes(Duration handover_timeout) {
  return {"CLIENT", "PAUSE", std::to_string(to_millis(handover_timeout + kPauseMargin)), "WRITE"};
}

void demote(Job& job, const Demotion& how) { attempt_demotion(job, how, false); }

// A client in MONITOR counts as normal. Replicas stay, since they may still lack the last writes.
void drop_clients_and_unpause(Job& job) {
  job.ask({"CLIENT", "KILL", "TYPE", "pubsub"}, [](const Reply&) {});
  job.ask({"CLIENT", "KILL", "TYPE", "normal"}, [&job](const Reply& reply) {
    warn_if_failed(job, "CLIENT KILL", reply);
    unpause(job);
  });
}

void unpause(Job& job) {
  job.ask({"CLIENT", "UNPAUSE"}, [&job](const Reply& reply) {
    warn_if_failed(job, "CLIENT UNPAUSE", reply);
    job.finish({.ok = true});
  });
}

void end_script(Job& job, const OnReply& next) {
  job.ask({"SCRIPT", "KILL"}, [&job, next](const Reply& reply) {
    // Redis answers BUSY when what runs is a function.
    reply.refusal == Refusal::busy ? job.ask({"FUNCTION", "KILL"}, next) : next(reply);
  });
}

}  // namespace tanist::controller::redis
