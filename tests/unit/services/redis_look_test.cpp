#include "controller/presets/redis/settings.h"
#include "support/log.h"
#include "tests/unit/services/redis_rig.h"

namespace tanist::controller::redis {
namespace {

using healthcheck::Outcome;

TEST_F(Redis, TheProbeTellsBusyFromRefusing) {
  const Server& scripted = start();
  keep_busy(scripted);
  EXPECT_EQ(ping(scripted.login).outcome, Outcome::busy);
  must(scripted, {"SCRIPT", "KILL"});

  const Server& diskless = start({"--save", "3600 1", "--dbfilename", "taken"});
  std::filesystem::create_directory(folder + "/taken");
  must(diskless, {"BGSAVE"});
  EXPECT_TRUE(run_until([&] { return ping(diskless.login).outcome == Outcome::busy; }));

  redis::Settings login = start({"--requirepass", "secret"}).login;
  EXPECT_EQ(ping(login).outcome, Outcome::refused);
  login.password = "wrong";
  EXPECT_EQ(ping(login).outcome, Outcome::refused);
  EXPECT_EQ(ping(add_user(start(), "+info")).outcome, Outcome::refused);
  EXPECT_EQ(ping(start({"--rename-command", "PING", "PONG"}).login).outcome, Outcome::refused);
}

TEST_F(Redis, AFullServerIsRefusingHoweverItsHangingUpIsTimed) {
  const Server& server = start();
  const redis::Settings user = add_user(server, all_rights);
  fill(server);
  for (const redis::Settings& login : {server.login, user}) {
    Service& service = service_for(login);
    for (int i = 0; i < 50; ++i) {
      ASSERT_EQ(ping(login).outcome, Outcome::refused);
      ASSERT_EQ(observe(service).strain, Strain::refusing);
    }
  }
}

TEST_F(Redis, ALookAtAServerThatSaysBusyIsBusy) {
  const Server& server = start();
  keep_busy(server);
  const Observation seen = observe(service_for(server.login));
  EXPECT_EQ(seen.role, ServiceRole::unknown);
  EXPECT_EQ(seen.strain, Strain::busy);
}

TEST_F(Redis, ASilentServerIsBusyOnlyWhileItWorksAndIsAskedOnce) {
  const Server& server = start();
  Service& service = service_for(server.login);
  observe(service);
  must(server, {"CONFIG", "RESETSTAT"});
  // It says BUSY only after 5 s.
  send_off(server, {"EVAL", "while true do end", "0"});
  int answered = 0;
  while (observe(service).strain != Strain::busy) {
    ASSERT_FALSE(late_reply);
    ++answered;
  }
  EXPECT_EQ(observe(service).strain, Strain::busy);

  send_signal(server.process.pidfd, SIGSTOP);
  service.reload({.hooks = {.timeout = 1s}});
  EXPECT_EQ(observe(service), (Observation{.killable = true, .local = true}));
  send_signal(server.process.pidfd, SIGCONT);
  must(server, {"SCRIPT", "KILL"});
  ASSERT_TRUE(run_until([&] { return late_reply.has_value(); }));
  const Info info = info_of(server);
  EXPECT_EQ(info.number("cmdstat_info", "calls") + info.number("cmdstat_info", "rejected_calls"),
            answered + 1);
  EXPECT_TRUE(run_until([&] { return observe(service).role == ServiceRole::active; }));
}

TEST_F(Redis, ADeathIsReportedOnceEvenIfTheNextServerRefusesUs) {
  Server& server = start();
  Service& service = service_for(server.login);
  observe(service);
  restart(server, {"--requirepass", "secret"});
  EXPECT_EQ(observe(service).role, ServiceRole::stopped);
  const Observation next = observe(service);
  EXPECT_EQ(next.role, ServiceRole::unknown);
  EXPECT_EQ(next.strain, Strain::refusing);
}

TEST_F(Redis, TheFingerprintIsOneWordThatOutlivesARestart) {
  EXPECT_EQ(Info("tcp_port:7\r\nconfig_file:/my conf/a%.conf\r\n").fingerprint(), "7:/my%20conf/a%25.conf");
  Server& server = start();
  Service& service = service_for(server.login);
  const std::string first = observe(service).fingerprint;
  restart(server);
  EXPECT_EQ(observe(service).fingerprint, first);
  EXPECT_NE(observe(service_for(start().login)).fingerprint, first);
}

TEST_F(Redis, TheFirstLookKnowsWhatIsDeniedWithOrWithoutDryRuns) {
  const Server& server = start();
  const Server& renamed = start({"--rename-command", "REPLICAOF", "", "--rename-command", "CLIENT", "C"});
  for (const std::string& rights : {failover_rights, all_rights}) {
    const auto denied = [&](const std::string& without) {
      return observe(service_for(add_user(server, rights + without))).denied;
    };
    EXPECT_EQ(denied(""), "");
    EXPECT_EQ(denied(" -replicaof"), "REPLICAOF");
    EXPECT_EQ(denied(" -client|pause -client|kill"), "CLIENT PAUSE, CLIENT KILL");
  }
  for (const redis::Settings& login : {renamed.login, add_user(renamed, "+@all -acl")}) {
    EXPECT_THAT(
        observe(service_for(login)).denied,
        ::testing::AllOf(HasSubstr("REPLICAOF"), HasSubstr("CLIENT PAUSE"), HasSubstr("CLIENT KILL")));
  }
  must(server, {"SET", "still", "writable"});
}

TEST_F(Redis, HooksForEveryChangeOfRoleMakeReplicaofNeedless) {
  settings.hooks.promote = settings.hooks.demote = settings.hooks.follow = shell("true");
  Service& service = service_for(start({"--rename-command", "REPLICAOF", ""}).login);
  EXPECT_EQ(observe(service).denied, "");
  EXPECT_TRUE(perform(service, TaskKind::drain).ok);
}

TEST_F(Redis, RightsAndHazardsAreTriedAgainAndLeaveNoErrors) {
  const Server& server = start();
  Service& service = service_for(add_user(server, all_rights));
  EXPECT_TRUE(observe(service).hazards.empty());
  must(server, {"ACL", "SETUSER", "tanist", "-client|unpause"});
  must(server, {"CONFIG", "SET", "replica-read-only", "no"});
  ASSERT_TRUE(run_until([&] { return observe(service).denied == "CLIENT UNPAUSE"; }));
  EXPECT_EQ(observe(service).hazards.size(), 1);
  must(server, {"ACL", "SETUSER", "tanist", "+client|unpause"});
  service.reload(settings);
  EXPECT_EQ(observe(service).denied, "");
  EXPECT_EQ(info_of(server).text("total_error_replies"), "0");
}

TEST_F(Redis, TryingTheRightToReplicaofDoesNotHideThatItStartedAsAPrimary) {
  const Server& server = start();
  const redis::Settings login = add_user(server, failover_rights);
  observe(service_for(login));
  ::testing::internal::CaptureStderr();
  log::start("test", log::Level::warn);
  observe(service_for(login));
  log::finish();
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("replicaof 127.0.0.1 0"));
}

TEST_F(Redis, AMemberOfARedisClusterCannotChangeItsRole) {
  const auto [reservation, bus] = reserve_port();
  const Server& server = start({"--cluster-enabled", "yes", "--cluster-port", std::to_string(bus)});
  const Observation seen = observe(service_for(server.login));
  EXPECT_EQ(seen.denied, "REPLICAOF");
  EXPECT_EQ(seen.hazards.size(), 1);
}

TEST_F(Redis, ALookTellsPriorityDurabilityAndReplicas) {
  const Server& a = start({"--appendonly", "yes", "--replica-priority", "0"});
  const Server& b = start(as_replica);
  Service& replica = service_for(b.login);
  follow(replica, a);
  const Observation primary = observe(service_for(a.login));
  EXPECT_TRUE(primary.durable);
  EXPECT_EQ(primary.replicas, 1);
  EXPECT_FALSE(observe(replica).durable);
  EXPECT_FALSE(observe(replica).never_promote);
  EXPECT_EQ(observe(replica).replicas, std::nullopt);
  must(b, {"CONFIG", "SET", "replica-priority", "0"});
  EXPECT_TRUE(observe(replica).never_promote);
}

TEST_F(Redis, ABrokenLinkShowsItsCauseAndNoSecret) {
  const auto [reservation, unused] = reserve_port();
  const Server& guarded = start({"--requirepass", "right-secret"});
  const Server& orphan = start(as_replica);
  const Server& server = start({"--replicaof", "127.0.0.1", "0", "--masterauth", "wrong-secret"});
  Service& service = service_for(server.login);
  const auto cause_with = [&](const Endpoint& upstream) {
    perform(service, TaskKind::follow, upstream);
    EXPECT_TRUE(run_until([&] { return !observe(service).link_error.empty(); }));
    return observe(service).link_error;
  };
  EXPECT_THAT(cause_with({"127.0.0.1", unused}), HasSubstr("Connection refused"));
  const std::string refused = cause_with(guarded.login.address);
  EXPECT_THAT(refused, HasSubstr("WRONGPASS"));
  EXPECT_THAT(refused, ::testing::Not(HasSubstr("secret")));
  must(server, {"CONFIG", "SET", "masterauth", ""});
  EXPECT_THAT(cause_with(orphan.login.address), HasSubstr("NOMASTERLINK"));
  must(server, {"CONFIG", "SET", "masterauth", "right-secret"});
  follow(service, guarded);
  EXPECT_EQ(observe(service).link_error, "");
}

TEST_F(Redis, AFullSyncShowsTheOldPositionOrNoneUntilItIsDone) {
  const Server& old_active = start();
  const Server& active = start({"--rdb-key-save-delay", "20000", "--rdbcompression", "no"});
  must(active, {"DEBUG", "POPULATE", "50", "key", "100000"});
  const Server& server = start({"--replicaof", "127.0.0.1", "0", "--replica-serve-stale-data", "no"});
  Service& service = service_for(server.login);
  follow(service, old_active);
  must(old_active, {"SET", "key", "1"});
  const Position old = observe(service_for(old_active.login)).position.value();
  ASSERT_TRUE(run_until([&] { return observe(service).position == old; }));

  perform(service, TaskKind::follow, active.login.address);
  bool explained = false;
  Observation seen;
  ASSERT_TRUE(run_until([&] {
    seen = observe(service);
    if (seen.replicating == true) return true;
    EXPECT_EQ(seen.position, seen.loading ? std::nullopt : std::optional(old));
    explained |= !seen.link_error.empty();
    return false;
  }));
  EXPECT_TRUE(explained);
  EXPECT_EQ(seen.position, observe(service_for(active.login)).position);
}

TEST_F(Redis, ARestartFromTheAofKeepsTheDataAndClaimsNoPosition) {
  const Server& active = start();
  const Words options{"--replicaof", "127.0.0.1", "0", "--appendonly", "yes", "--appendfsync", "always"};
  Server& server = start(options);
  Service& service = service_for(server.login);
  must(active, {"SET", "key", "1"});
  follow(service, active);
  ASSERT_TRUE(run_until([&] {
    const Info info = info_of(server);
    return info.number("aof_rewrite_scheduled") + info.number("aof_rewrite_in_progress") == 0;
  }));
  restart(server, options);
  ASSERT_TRUE(run_until([&] { return observe(service).has_data == true; }));
  EXPECT_TRUE(observe(service).durable);
  EXPECT_EQ(observe(service).position, std::nullopt);
}

}  // namespace
}  // namespace tanist::controller::redis
