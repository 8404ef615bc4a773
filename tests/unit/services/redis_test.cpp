#include <algorithm>
#include <csignal>
#include <list>

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/wait.h>

#include "controller/services/local_server.h"
#include "controller/services/redis/connection.h"
#include "controller/services/redis/probe.h"
#include "tests/unit/services/service_rig.h"

namespace tanist::controller::redis {
namespace {

using ::testing::HasSubstr;

// Bound but not listening: it keeps the port from other tests, and Redis can still bind it.
std::pair<UniqueFd, std::uint16_t> reserve_port() {
  UniqueFd socket(::socket(AF_INET, SOCK_STREAM, 0));
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return {std::move(socket), ntohs(address.sin_port)};
}

class Redis : public ServiceRig {
 protected:
  struct Server {
    UniqueFd reservation;
    config::Redis login;
    Child process;
  };

  void TearDown() override {
    for (Server& server : servers_) stop(server);
    ServiceRig::TearDown();
  }

  Server& start(const Words& options = {}) {
    auto [reservation, port] = reserve_port();
    Server& server = servers_.emplace_back(Server{std::move(reservation), {.address = {"127.0.0.1", port}}});
    restart(server, options);
    return server;
  }

  void restart(Server& server, const Words& options = {}) {
    stop(server);
    const std::string port = std::to_string(server.login.address.port);
    Words words{"redis-server",
                "--bind",
                "127.0.0.1",
                "--port",
                port,
                "--save",
                "",
                "--dbfilename",
                port + ".rdb",
                "--repl-diskless-sync-delay",
                "0",
                "--repl-ping-replica-period",
                "3600"};
    words.insert(words.end(), options.begin(), options.end());
    server.process = spawn({words, folder}, {});
    ASSERT_TRUE(run_until([&] { return call(server, {"PING"}).kind != Reply::Kind::no_listener; }));
  }

  static void stop(Server& server) {
    if (!server.process.pidfd) return;
    ::kill(-server.process.pid, SIGKILL);
    ::waitpid(std::exchange(server.process, {}).pid, nullptr, 0);
  }

  Reply call(const Server& server, const Words& command) {
    Connection connection(io, server.login, nullptr);
    return outcome_of<Reply>([&](const auto& done) { connection.call(command, done); });
  }

  Service& service_for(const config::Redis& login) {
    settings.preset = login;
    return attach(settings);
  }

  void follow(Service& service, const Server& active) {
    ASSERT_TRUE(perform(service, TaskKind::follow, active.login.address).ok);
    ASSERT_TRUE(run_until([&] { return observe(service).replicating == true; }));
  }

  // Sends a write, and returns once the server holds it back.
  void write_into_pause(const Server& server) {
    writer_.emplace(io, server.login, nullptr);
    writer_->call({"SET", "late", "1"}, [this](const Reply& reply) { late_reply = reply; });
    ASSERT_TRUE(run_until(
        [&] { return call(server, {"INFO"}).text.find("\nblocked_clients:1") != std::string::npos; }));
  }

  healthcheck::ProbeResult ping(const config::Redis& login) {
    const auto probe = make_probe(io, login);
    return outcome_of<healthcheck::ProbeResult>([&](const auto& done) { probe->start(done); });
  }

  const Words as_replica{"--replicaof", "127.0.0.1", "0"};
  std::optional<Reply> late_reply;

 private:
  std::list<Server> servers_;
  std::optional<Connection> writer_;
};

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
  call(server, {"EVAL", "for i = 1, 300 do redis.call('SET', i, string.rep('x', 1024)) end", "0"});
  call(server, {"CONFIG", "SET", "rdbcompression", "no"});
  call(server, {"SAVE"});
  restart(server, {"--key-load-delay", "1000000", "--loading-process-events-interval-bytes", "1024"});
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
  EXPECT_EQ(observe(service).role, ServiceRole::standby);
}

TEST_F(Redis, AnUnhurriedDemotionOutwaitsALongLoad) {
  Server& server = start();
  call(server, {"EVAL", "for i = 1, 300 do redis.call('SET', i, string.rep('x', 1024)) end", "0"});
  call(server, {"CONFIG", "SET", "rdbcompression", "no"});
  call(server, {"SAVE"});
  // Loading takes three times the timeout.
  restart(server, {"--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024"});
  settings.hooks.timeout = 1s;
  Service& service = service_for(server.login);
  const auto demoted = outcome_of<TaskResult>(
      [&](const auto& done) { service.perform({.kind = TaskKind::demote, .unhurried = true}, done); });
  EXPECT_TRUE(demoted.ok) << demoted.detail;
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
  EXPECT_EQ(observe(service), (Observation{.killable = true}));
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
  for (const config::Redis& login : {server.login, config::Redis{.unix_socket = folder + "/socket"}}) {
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
  ASSERT_TRUE(call(server, {"ACL", "SETUSER", "tanist", "on", ">pw", "+ping", "+info", "+role", "+replicaof",
                            "+client|pause", "+client|unpause", "+client|kill", "+config|get"})
                  .ok());
  const config::Redis login{.address = server.login.address, .user = "tanist", .password = "pw"};
  Service& service = service_for(login);
  EXPECT_EQ(observe(service).role, ServiceRole::active);
  EXPECT_EQ(ping(login).outcome, healthcheck::Outcome::passed);
  for (const TaskKind kind :
       {TaskKind::drain, TaskKind::demote, TaskKind::follow, TaskKind::detach, TaskKind::promote}) {
    EXPECT_TRUE(perform(service, kind, {"127.0.0.1", 0}).ok);
  }
  EXPECT_THAT(call(server, {"ACL", "LOG"}).items, ::testing::SizeIs(1));  // The wrong password.
}

TEST_F(Redis, AReplicaThatServesNoStaleDataIsHealthy) {
  const Server& server = start({"--replicaof", "127.0.0.1", "0", "--replica-serve-stale-data", "no"});
  EXPECT_EQ(ping(server.login).outcome, healthcheck::Outcome::passed);
}

}  // namespace
}  // namespace tanist::controller::redis
