#include "controller/presets/remote_caller.h"

#include <fcntl.h>

#include "controller/presets/redis/settings.h"
#include "tests/unit/services/redis_rig.h"

namespace tanist::controller::redis {
namespace {

class RemoteCall : public Redis {
 protected:
  Sighting visit(const Endpoint& address, std::optional<std::string> demote = {},
                 Duration timeout = kPatience) {
    answers.clear();
    caller->call({7, address, timeout, std::move(demote)});
    EXPECT_TRUE(answers.empty());
    EXPECT_TRUE(run_until([&] { return !answers.empty(); }));
    EXPECT_EQ(answers.size(), 1);
    EXPECT_EQ(answers.at(0).id, 7);
    return answers.at(0).sighting;
  }

  std::vector<ServiceAnswered> answers;
  std::optional<RemoteCaller> caller{std::in_place, io, config::Settings{.preset = redis::Settings{}},
                                     [this](const ServiceAnswered& answer) { answers.push_back(answer); }};
};

TEST_F(RemoteCall, NamesTheServerAsItsOwnGuardDoes) {
  const Server& server = start();
  const Observation local = observe(service_for(server.login));
  const Sighting seen = visit(server.login.address);
  EXPECT_EQ(seen.reach, Reach::identified);
  EXPECT_EQ(seen.instance, local.instance);
  EXPECT_EQ(seen.fingerprint, local.fingerprint);
  EXPECT_EQ(seen.role, ServiceRole::active);
  EXPECT_FALSE(seen.demoted);
}

TEST_F(RemoteCall, AClosedPortOrAnotherProtocolIsUnreachable) {
  const auto [socket, port] = reserve_port();
  EXPECT_EQ(visit({"127.0.0.1", port}).reach, Reach::unreachable);
  const std::string denied =
      "-DENIED Redis is running in protected mode because protected mode is enabled\r\n";
  for (const std::string& words : {std::string("HTTP/1.1 400 Bad Request\r\n\r\n"), std::string(), denied}) {
    const auto [listener, open] = reserve_port();
    ::listen(listener.get(), 8);
    ::fcntl(listener.get(), F_SETFL, O_NONBLOCK);
    answers.clear();
    caller->call({.address = {"127.0.0.1", open}, .timeout = kPatience});
    ASSERT_TRUE(run_until([&, fd = listener.get()] {
      if (const UniqueFd client(::accept(fd, nullptr, nullptr)); client)
        ::send(client.get(), words.data(), words.size(), MSG_NOSIGNAL);
      return !answers.empty();
    }));
    EXPECT_EQ(answers[0].sighting.reach, Reach::unreachable) << words;
  }
}

TEST_F(RemoteCall, AServerThatDoesNotSayWhoItIsIsAnonymous) {
  const Server& frozen = start();
  send_signal(frozen.process.pidfd, SIGSTOP);
  EXPECT_EQ(visit(frozen.login.address, {}, 500ms).reach, Reach::anonymous);
  const Server& full = start();
  fill(full);
  EXPECT_EQ(visit(full.login.address).reach, Reach::anonymous);

  const Server& guarded = start({"--requirepass", "secret"});
  EXPECT_EQ(visit(guarded.login.address).reach, Reach::anonymous);
  const Server& busy = start();
  keep_busy(busy);
  EXPECT_EQ(visit(busy.login.address).reach, Reach::anonymous);
  EXPECT_EQ(call(busy, {"PING"}).refusal, Refusal::busy);

  caller->reconfigure({.preset = redis::Settings{.password = "secret"}});
  EXPECT_EQ(visit(guarded.login.address).reach, Reach::identified);
}

TEST_F(RemoteCall, DemotesOnlyThePrimaryWithThatFingerprint) {
  const Server& server = start();
  const Sighting stranger = visit(server.login.address, "1:/another.conf");
  EXPECT_EQ(stranger.role, ServiceRole::active);
  EXPECT_FALSE(stranger.demoted);
  must(server, {"CLIENT", "PAUSE", "100000", "WRITE"});
  write_into_pause(server);

  const Sighting demoted = visit(server.login.address, stranger.fingerprint);
  EXPECT_EQ(demoted.role, ServiceRole::standby);
  EXPECT_TRUE(demoted.demoted);
  ASSERT_TRUE(run_until([&] { return late_reply.has_value(); }));
  EXPECT_EQ(late_reply->kind, Reply::Kind::lost);
  EXPECT_FALSE(visit(server.login.address, "").demoted);
}

TEST_F(RemoteCall, EndsAPrimarysScriptToDemoteItAndLeavesAReplicasAlone) {
  const Server& server = start();
  keep_busy(server);
  EXPECT_TRUE(visit(server.login.address, "").demoted);
  keep_busy(server);
  EXPECT_EQ(visit(server.login.address, "").reach, Reach::anonymous);
  EXPECT_EQ(call(server, {"PING"}).refusal, Refusal::busy);
}

TEST_F(RemoteCall, APrimaryThatRefusesIsStillActiveAndALoadingOneIsPaused) {
  const Sighting refusing = visit(start({"--rename-command", "REPLICAOF", ""}).login.address, "");
  EXPECT_EQ(refusing.reach, Reach::identified);
  EXPECT_EQ(refusing.role, ServiceRole::active);
  EXPECT_THAT(refusing.detail, HasSubstr("unknown command"));

  Server& server = start();
  restart_slowly(server, "30000");
  EXPECT_EQ(visit(server.login.address, "", 1500ms).role, ServiceRole::active);
  must(server, {"CONFIG", "SET", "key-load-delay", "0"});
  ASSERT_TRUE(run_until([&] { return !info_of(server).loading(); }));
  write_into_pause(server);
}

TEST_F(RemoteCall, OtherServicesAreOnlyConnectedTo) {
  caller->reconfigure({});
  Server& server = start();
  EXPECT_EQ(visit(server.login.address, "").reach, Reach::anonymous);
  EXPECT_EQ(info_of(server).role(), ServiceRole::active);
  stop(server);
  EXPECT_EQ(visit(server.login.address).reach, Reach::unreachable);
}

TEST_F(RemoteCall, NothingIsAnsweredOrDoneAfterDestruction) {
  const Server& server = start();
  caller->call({1, server.login.address, 0ms, ""});
  caller->call({2, server.login.address, kPatience, ""});
  caller.reset();
  io.run();
  EXPECT_TRUE(answers.empty());
  EXPECT_EQ(info_of(server).role(), ServiceRole::active);
}

}  // namespace
}  // namespace tanist::controller::redis
