#include <algorithm>

#include "controller/presets/redis/settings.h"
#include "controller/services/local_server.h"
#include "support/log.h"
#include "tests/unit/services/redis_rig.h"

namespace tanist::controller::redis {
namespace {

TEST_F(Redis, AHandoverAcknowledgesNoLateWriteAndNeedsNoFullCopy) {
  const Server& a = start();
  const Server& b = start(as_replica);
  Service& old_active = service_for(a.login);
  Service& successor = service_for(b.login);
  follow(successor, a);
  EXPECT_EQ(observe(successor).upstream, a.login.address);
  EXPECT_EQ(observe(old_active).has_data, false);
  call(a, {"SET", "key", "1"});

  ASSERT_TRUE(perform(old_active, TaskKind::drain).ok);
  const Position last = observe(old_active).position.value();
  write_into_pause(a);
  ASSERT_TRUE(run_until([&] { return observe(successor).position == last; }));
  ASSERT_TRUE(perform(old_active, TaskKind::demote).ok);
  ASSERT_TRUE(run_until([&] { return late_reply.has_value(); }));
  EXPECT_EQ(late_reply->kind, Reply::Kind::lost);
  EXPECT_THAT(call(a, {"SET", "key", "2"}).text, HasSubstr("READONLY"));
  const Observation demoted = observe(old_active);
  EXPECT_EQ(demoted.role, ServiceRole::standby);
  EXPECT_EQ(demoted.position, last);
  EXPECT_EQ(demoted.upstream, std::nullopt);
  EXPECT_EQ(demoted.has_data, true);

  ASSERT_TRUE(perform(successor, TaskKind::promote).ok);
  EXPECT_EQ(observe(successor).position.value().parent, last.lineage);
  EXPECT_EQ(observe(successor).position.value().branch, last.offset);
  follow(old_active, b);
  EXPECT_THAT(call(b, {"INFO"}).text, HasSubstr("sync_full:0\r\nsync_partial_ok:1"));
}

TEST_F(Redis, AServerThatRestartedSinceTheLastLookIsNotPromoted) {
  Server& server = start(as_replica);
  Service& service = service_for(server.login);
  observe(service);
  restart(server, as_replica);
  EXPECT_FALSE(perform(service, TaskKind::promote).ok);
  EXPECT_EQ(observe(service).role, ServiceRole::standby);
  EXPECT_TRUE(perform(service, TaskKind::promote).ok);
}

TEST_F(Redis, APromotionUndoesADrainEvenWhenItIsAHook) {
  const Server& server = start();
  for (const auto& hook : {std::optional<Command>(), std::optional(shell("true"))}) {
    settings.hooks.promote = hook;
    Service& service = service_for(server.login);
    ASSERT_TRUE(perform(service, TaskKind::drain).ok);
    late_reply.reset();
    write_into_pause(server);
    ASSERT_TRUE(perform(service, TaskKind::promote).ok);
    EXPECT_THAT(call(server, {"INFO"}).text, HasSubstr("\nblocked_clients:0"));
    ASSERT_TRUE(run_until([&] { return late_reply.has_value(); }));
    EXPECT_EQ(late_reply->text, "OK");
  }
}

TEST_F(Redis, ADemoteHookThatDidNothingDoesNotLiftThePause) {
  const Server& server = start();
  settings.hooks.demote = shell("true");
  Service& service = service_for(server.login);
  ASSERT_TRUE(perform(service, TaskKind::drain).ok);
  write_into_pause(server);
  EXPECT_THAT(perform(service, TaskKind::demote).detail, HasSubstr("still a primary"));
  EXPECT_FALSE(late_reply);
}

TEST_F(Redis, EachLookRenewsThePauseUntilThePromotion) {
  const Server& server = start();
  Service& service = service_for(server.login);
  perform(service, TaskKind::drain);
  observe(service);
  perform(service, TaskKind::promote);
  observe(service);
  observe(service);
  EXPECT_THAT(call(server, {"INFO", "commandstats"}).text, HasSubstr("client|pause:calls=2,"));
}

TEST_F(Redis, WarnsOnceOfSettingsThatAllowWritesWithoutTheLock) {
  const Server& unsafe = start({"--replica-read-only", "no"});
  const Server& promoted = start(as_replica);
  call(promoted, {"REPLICAOF", "NO", "ONE"});
  ::testing::internal::CaptureStderr();
  log::start("test", log::Level::warn);
  for (const Server* server : {&unsafe, &promoted}) {
    Service& service = service_for(server->login);
    for (int i = 0; i < 3; ++i) observe(service);
  }
  log::finish();
  const std::string logged = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(logged, HasSubstr(location_of(unsafe.login) + " started as a primary"));
  EXPECT_THAT(logged, HasSubstr(location_of(unsafe.login) + " takes writes even as a replica"));
  EXPECT_EQ(std::ranges::count(logged, '\n'), 2);
}

TEST_F(Redis, AReplicaHasAPositionOnlyOnceItHasSynchronised) {
  const Server& a = start();
  Server& b = start(as_replica);
  Service& replica = service_for(b.login);
  EXPECT_EQ(observe(replica).role, ServiceRole::standby);
  EXPECT_EQ(observe(replica).position, std::nullopt);
  call(a, {"SET", "key", "1"});
  follow(replica, a);
  ASSERT_TRUE(perform(replica, TaskKind::detach).ok);
  const Observation detached = observe(replica);
  EXPECT_EQ(detached.upstream, std::nullopt);
  ASSERT_TRUE(detached.position);

  call(b, {"SAVE"});
  restart(b, as_replica);
  ASSERT_TRUE(run_until([&] { return !observe(replica).loading; }));
  EXPECT_EQ(observe(replica).position, detached.position);
  EXPECT_NE(observe(replica).instance, detached.instance);
}

TEST_F(Redis, DetachLeavesAPrimaryAlone) {
  Service& service = service_for(start().login);
  EXPECT_TRUE(perform(service, TaskKind::detach).ok);
  EXPECT_EQ(observe(service).role, ServiceRole::active);
}

TEST_F(Redis, APrimaryThatIsLoadingIsDemotedAsSoonAsItCanBe) {
  Server& server = start();
  restart_slowly(server, "1000000");
  Service& service = service_for(server.login);
  const Observation loading = observe(service);
  EXPECT_TRUE(loading.loading);
  EXPECT_EQ(loading.position, std::nullopt);
  const auto demoted = outcome_of<TaskResult>([&](const auto& done) {
    service.perform({TaskKind::demote}, done);
    EXPECT_EQ(ping(server.login).outcome, healthcheck::Outcome::failed);
    call(server, {"CONFIG", "SET", "key-load-delay", "0"});
  });
  EXPECT_TRUE(demoted.ok) << demoted.detail;
  EXPECT_EQ(progress, 0);
  EXPECT_EQ(observe(service).role, ServiceRole::standby);
}

TEST_F(Redis, AnUnhurriedDemotionOutwaitsALongLoad) {
  Server& server = start();
  // Loading takes three times the timeout.
  restart_slowly(server, "10000");
  settings.hooks.timeout = 1s;
  Service& service = service_for(server.login);
  const auto demoted = outcome_of<TaskResult>(
      [&](const auto& done) { service.perform({.kind = TaskKind::demote, .unhurried = true}, done); });
  EXPECT_TRUE(demoted.ok) << demoted.detail;
  EXPECT_GT(progress, 1);
}

TEST_F(Redis, ADeathIsReportedUnasked) {
  Server& server = start();
  Service& service = service_for(server.login);
  EXPECT_EQ(observe(service).role, ServiceRole::active);
  EXPECT_EQ(ping(server.login).outcome, healthcheck::Outcome::passed);
  stop(server);
  EXPECT_TRUE(run_until([&] { return changes > 0; }));
  EXPECT_EQ(observe(service).role, ServiceRole::stopped);
  EXPECT_EQ(ping(server.login).outcome, healthcheck::Outcome::not_responding);
}

TEST_F(Redis, ARefusalIsNotADeathWhileTheProcessLives) {
  const Server& server = start();
  Service& service = service_for(server.login);
  ASSERT_TRUE(observe(service).killable);
  Connection admin(io, server.login, nullptr);
  for (const Words& command :
       {Words{"CONFIG", "SET", "port", "0"}, Words{"CLIENT", "KILL", "TYPE", "normal"}}) {
    ASSERT_TRUE(outcome_of<Reply>([&](const auto& done) { admin.call(command, done); }).ok());
  }
  EXPECT_EQ(observe(service).role, ServiceRole::unknown);
}

TEST_F(Redis, AFrozenServerTimesOutAndCanBeKilled) {
  const Server& server = start();
  Service& service = service_for(server.login);
  ASSERT_TRUE(observe(service).killable);
  send_signal(server.process.pidfd, SIGSTOP);
  service.reload({.hooks = {.timeout = 50ms}});
  EXPECT_THAT(perform(service, TaskKind::demote).detail, HasSubstr("did not respond within 50ms"));
  EXPECT_EQ(observe(service), (Observation{.killable = true, .local = true}));
  service.reload(settings);
  EXPECT_TRUE(kill(service).ok);
  EXPECT_TRUE(has_exited(server.process.pidfd));
  EXPECT_EQ(observe(service).role, ServiceRole::stopped);
}

TEST_F(Redis, APromotionGivenUpOnCannotOvertakeTheDemotionAfterIt) {
  const Server& server = start(as_replica);
  Service& service = service_for(server.login);
  observe(service);
  send_signal(server.process.pidfd, SIGSTOP);
  service.reload({.hooks = {.timeout = 50ms}});
  EXPECT_FALSE(perform(service, TaskKind::promote).ok);
  EXPECT_FALSE(perform(service, TaskKind::demote).ok);
  send_signal(server.process.pidfd, SIGCONT);
  service.reload(settings);
  EXPECT_EQ(observe(service).role, ServiceRole::standby);
}

TEST_F(Redis, OnlyTheProcessAtTheOtherEndPassesForTheServer) {
  const Server& other = start();
  const Server& server = start({"--unixsocket", folder + "/socket"});
  for (const redis::Settings& login : {server.login, redis::Settings{.unix_socket = folder + "/socket"}}) {
    Connection connection(io, login, nullptr);
    ASSERT_TRUE(outcome_of<Reply>([&](const auto& done) { connection.call({"PING"}, done); }).ok());
    EXPECT_TRUE(pidfd_of_peer(connection.descriptor(), server.process.pid));
    EXPECT_FALSE(pidfd_of_peer(connection.descriptor(), other.process.pid));
    EXPECT_FALSE(pidfd_of_peer(connection.descriptor(), ::getpid()));
  }
}

TEST_F(Redis, AnIdentityFitsNoProcessThatLaterHasThePid) {
  const Server& server = start();
  const std::string identity = process_identity(server.process.pid, server.process.pidfd);
  EXPECT_TRUE(pidfd_of_identity(identity));
  const std::size_t time_end = identity.rfind(':');
  EXPECT_FALSE(pidfd_of_identity(std::string(identity).insert(time_end, "0")));
  EXPECT_FALSE(pidfd_of_identity(identity.substr(0, time_end) + ":another-boot"));
  EXPECT_FALSE(pidfd_of_identity(std::to_string(server.process.pid)));
  EXPECT_FALSE(pidfd_of_identity(""));
}

TEST_F(Redis, LogsInWithAPasswordOrAsAUserWithTheDocumentedRights) {
  Server& server = start({"--requirepass", "open sesame"});
  EXPECT_THAT(look(service_for(server.login)).failure, HasSubstr("NOAUTH"));
  server.login.password = "wrong";
  EXPECT_THAT(look(service_for(server.login)).failure, HasSubstr("the login was refused (WRONGPASS)"));
  server.login.password = "open sesame";
  const redis::Settings login = add_user(server, all_rights);
  Service& service = service_for(login);
  EXPECT_EQ(observe(service).role, ServiceRole::active);
  EXPECT_EQ(ping(login).outcome, healthcheck::Outcome::passed);
  for (const TaskKind kind : {TaskKind::hold, TaskKind::resume, TaskKind::relieve, TaskKind::drain,
                              TaskKind::demote, TaskKind::follow, TaskKind::detach, TaskKind::promote}) {
    EXPECT_TRUE(perform(service, kind, {"127.0.0.1", 0}).ok);
  }
  EXPECT_THAT(call(server, {"ACL", "LOG"}).items, ::testing::SizeIs(1));  // The wrong password.
}

TEST_F(Redis, TheRightsForAFailoverAreEnoughForOne) {
  const Server& server = start();
  Service& service = service_for(add_user(server, failover_rights));
  EXPECT_EQ(observe(service).denied, "");
  for (const TaskKind kind : {TaskKind::drain, TaskKind::demote, TaskKind::follow, TaskKind::promote}) {
    EXPECT_TRUE(perform(service, kind, {"127.0.0.1", 0}).ok);
  }
}

TEST_F(Redis, ADrainThatNoDemotionCouldFollowStopsNoWrites) {
  const Server& server = start();
  Service& service = service_for(add_user(server, all_rights));
  ASSERT_EQ(observe(service).denied, "");
  must(server, {"ACL", "SETUSER", "tanist", "-replicaof"});
  for (const TaskKind kind : {TaskKind::drain, TaskKind::demote, TaskKind::promote}) {
    const TaskResult result = perform(service, kind);
    EXPECT_FALSE(result.ok);
    EXPECT_TRUE(result.refused);
  }
  EXPECT_EQ(info_of(server).number("cmdstat_client|pause", "calls"), 0);
}

TEST_F(Redis, ADemotionDropsEveryKindOfClientButReplicas) {
  const Server& server = start();
  const Server& replica = start(as_replica);
  follow(service_for(replica.login), server);
  std::list<Connection> clients;
  int dropped = 0;
  for (const Words& command : {Words{"PING"}, Words{"SUBSCRIBE", "news"}, Words{"MONITOR"}}) {
    Connection& client = clients.emplace_back(io, server.login, [&] { ++dropped; });
    ASSERT_TRUE(outcome_of<Reply>([&](const auto& done) { client.call(command, done); }).ok());
  }
  ASSERT_TRUE(perform(service_for(server.login), TaskKind::demote).ok);
  EXPECT_TRUE(run_until([&] { return dropped >= 2; }));
  const std::string list = call(server, {"CLIENT", "LIST"}).text;
  EXPECT_THAT(list, HasSubstr("flags=S"));
  EXPECT_THAT(list, ::testing::Not(::testing::ContainsRegex("flags=[OP]|cmd=ping")));
}

TEST_F(Redis, AReplicaCountsAsDemotedAndKeepsItsClients) {
  const Server& server = start(as_replica);
  for (const redis::Settings& login : {server.login, add_user(server, all_rights + " -replicaof")}) {
    EXPECT_TRUE(perform(service_for(login), TaskKind::demote).ok);
  }
  EXPECT_EQ(info_of(server).number("cmdstat_client|kill", "calls"), 0);
}

TEST_F(Redis, APrimaryThatSomeoneElseDemotedStillLosesItsClients) {
  const Server& server = start();
  Service& service = service_for(server.login);
  observe(service);
  must(server, {"REPLICAOF", "127.0.0.1", "0"});
  EXPECT_TRUE(perform(service, TaskKind::demote).ok);
  EXPECT_GT(info_of(server).number("cmdstat_client|kill", "calls"), 0);
}

TEST_F(Redis, AScriptOrFunctionThatOnlyReadsIsEndedByReliefAndByADemotion) {
  for (const TaskKind kind : {TaskKind::relieve, TaskKind::demote}) {
    for (const Words& script : {Words{"EVAL", "while true do end", "0"}, Words{"FCALL", "spin", "0"}}) {
      const Server& server = start();
      must(server, {"FUNCTION", "LOAD",
                    "#!lua name=l\nredis.register_function('spin', function() while true do end end)"});
      Service& service = service_for(add_user(server, all_rights));
      keep_busy(server, script);
      const TaskResult result = perform(service, kind);
      ASSERT_TRUE(result.ok) << result.detail;
      const ServiceRole wanted = kind == TaskKind::demote ? ServiceRole::standby : ServiceRole::active;
      EXPECT_TRUE(run_until([&] { return observe(service).role == wanted; }));
    }
  }
}

TEST_F(Redis, AScriptThatHasWrittenIsLeftToRun) {
  const Server& server = start();
  Service& service = service_for(server.login);
  keep_busy(server, {"EVAL", "redis.call('SET', 'key', 1) while true do end", "0"});
  EXPECT_TRUE(perform(service, TaskKind::relieve).refused);
  service.reload({.hooks = {.timeout = 300ms}});
  EXPECT_FALSE(perform(service, TaskKind::demote).ok);
  EXPECT_EQ(call(server, {"PING"}).refusal, Refusal::busy);
}

TEST_F(Redis, AHeldWriteIsAcknowledgedOnceAnyGuardResumes) {
  const Server& server = start();
  Service& service = service_for(server.login);
  for (Service* resumer : {&service, &service_for(server.login)}) {
    ASSERT_TRUE(perform(service, TaskKind::hold).ok);
    write_into_pause(server);
    ASSERT_TRUE(perform(*resumer, TaskKind::resume).ok);
    EXPECT_EQ(info_of(server).number("blocked_clients"), 0);
    ASSERT_TRUE(run_until([&] { return late_reply.has_value(); }));
    EXPECT_TRUE(late_reply->ok());
  }
}

TEST_F(Redis, LooksRenewAHoldUntilItEnds) {
  const Server& server = start();
  Service& service = service_for(server.login);
  perform(service, TaskKind::hold);
  observe(service);
  perform(service, TaskKind::resume);
  observe(service);
  observe(service);
  EXPECT_EQ(info_of(server).number("cmdstat_client|pause", "calls"), 2);
}

TEST_F(Redis, ResumingDoesNotEndADrain) {
  const Server& server = start();
  Service& service = service_for(server.login);
  for (const TaskKind kind : {TaskKind::hold, TaskKind::drain}) ASSERT_TRUE(perform(service, kind).ok);
  write_into_pause(server);
  ASSERT_TRUE(perform(service, TaskKind::resume).ok);
  EXPECT_EQ(info_of(server).number("blocked_clients"), 1);
}

TEST_F(Redis, ADemotionNeverAcknowledgesAHeldWriteEvenInANewGuard) {
  const Server& server = start({"--replica-read-only", "no"});
  ASSERT_TRUE(perform(service_for(server.login), TaskKind::hold).ok);
  write_into_pause(server);
  ASSERT_TRUE(perform(service_for(server.login), TaskKind::demote).ok);
  ASSERT_TRUE(run_until([&] { return late_reply.has_value(); }));
  EXPECT_EQ(late_reply->kind, Reply::Kind::lost);
  EXPECT_TRUE(info_of(server).keys().empty());
}

TEST_F(Redis, AReloadKeepsTheHeldConnectionAndLogsInAnewOnTheNext) {
  const Server& server = start();
  redis::Settings login = add_user(server, all_rights);
  Service& service = service_for(login);
  observe(service);
  Connection& admin = fill(server);
  const auto order = [&](const Words& command) {
    EXPECT_TRUE(outcome_of<Reply>([&](const auto& done) { admin.call(command, done); }).ok());
  };
  login.password = "not yet valid";
  settings.preset = login;
  service.reload(settings);
  EXPECT_EQ(observe(service).role, ServiceRole::active);

  order({"ACL", "SETUSER", "tanist", "resetpass", ">not yet valid"});
  order({"CONFIG", "SET", "maxclients", "100"});
  order({"CLIENT", "KILL", "USER", "tanist"});
  EXPECT_EQ(observe(service).role, ServiceRole::active);
}

TEST_F(Redis, AReloadGivesAPasswordToAServiceThatHadNone) {
  Server& server = start({"--requirepass", "secret"});
  Service& service = service_for(server.login);
  EXPECT_EQ(observe(service).strain, Strain::refusing);
  server.login.password = "secret";
  settings.preset = server.login;
  service.reload(settings);
  EXPECT_EQ(observe(service).role, ServiceRole::active);
}

TEST_F(Redis, AReplicaThatServesNoStaleDataIsHealthy) {
  const Server& server = start({"--replicaof", "127.0.0.1", "0", "--replica-serve-stale-data", "no"});
  EXPECT_EQ(ping(server.login).outcome, healthcheck::Outcome::passed);
}

}  // namespace
}  // namespace tanist::controller::redis
