#include <gtest/gtest.h>

#include "controller/doctor/bodies.h"
#include "controller/doctor/diagnosis.h"
#include "controller/fencing/methods/command_fencer.h"
#include "controller/fencing/methods/ssh_fencer.h"

namespace tanist::controller {
namespace {

// Nodes a, b and c, each with a member. a is active, and is the one that is asked.
class Doctor : public testing::Test {
 protected:
  struct Host {
    config::Settings settings;
    StatusSnapshot snapshot;
    FileTroubles files;
  };

  Doctor() {
    Status status{.cluster = "orders", .active = "a", .connected = true};
    for (const char* name : {"a", "b", "c"}) {
      status.nodes.push_back({.node = name,
                              .address = {name, 1},
                              .health = healthcheck::State::healthy,
                              .priority = 100,
                              .following = true,
                              .lag = 0});
    }
    for (const NodeStatus& node : status.nodes) {
      status.self = node;
      Host& host = hosts[node.node];
      host.snapshot = {.status = status,
                       .forecast = {.succession = {"b", "c"}, .own_lease = 4s, .active_lease = 4s},
                       .live_until = kNever};
      host.settings.fencing = {{config::PeerFencer{}, 10s}, {config::LeaseFencer{}}};
      ensemble.members.push_back({static_cast<int>(hosts.size()), {node.node, 2181}, false, "follower"});
    }
  }

  // Through JSON, as between real nodes.
  Diagnosis ask() {
    Survey survey{.ensemble = ensemble};
    for (auto& [name, host] : hosts) {
      host.snapshot.settings = std::make_shared<config::Settings>(host.settings);
      survey.checkups[name] = decode_checkup(encode_checkup(check_up(host.snapshot, host.files, {}))).value();
    }
    return decode_diagnosis(encode_diagnosis(diagnose(hosts["a"].snapshot, survey, {}))).value();
  }

  // The node and the code of the first problem.
  std::string problem() {
    const Diagnosis diagnosis = ask();
    const auto found = std::ranges::find(diagnosis.findings, Severity::problem, &Finding::severity);
    return found != diagnosis.findings.end() ? found->node + ":" + found->code : "";
  }

  void fence_with(const std::vector<config::Fencer>& list) {
    for (auto& [name, host] : hosts) host.settings.fencing = list;
  }

  std::map<std::string, Host> hosts;
  EnsembleState ensemble{.voters = 3};
};

TEST_F(Doctor, AddsUpTheTimingsOfTheNodesThatWouldAct) {
  hosts["a"].settings.hooks.timeout = 1s;
  hosts["c"].settings.hooks.timeout = 30s;
  const Diagnosis diagnosis = ask();
  EXPECT_EQ(diagnosis.successor, "b");
  EXPECT_EQ(diagnosis.outages.at(0).total(), 4080ms + 200ms + 2s + 30s);
  EXPECT_EQ(diagnosis.outages.at(1).total(), 3500ms + 1s + 2s + 30s);
  EXPECT_EQ(diagnosis.worst_outage(), 36500ms);
}

TEST_F(Doctor, WaitsOutAnActiveThatCannotKillAndEveryFencerBeforeTheLease) {
  for (auto& [name, host] : hosts) host.snapshot.forecast.active_overrun = 10s;
  EXPECT_EQ(ask().outages.at(0).steps.at(1).limit, 10200ms);
  fence_with({{CommandFencer{}, 20s}, {config::LeaseFencer{}}, {CommandFencer{}, 1h}});
  EXPECT_EQ(ask().outages.at(0).steps.at(1).limit, 20s);
}

TEST_F(Doctor, AFencerThatNeedsTheVictimsHostIsNotEnough) {
  const config::Fencer power{CommandFencer{}, 1s};
  const config::Fencer ssh{SshFencer{}, 1s};
  fence_with({{config::PeerFencer{}, 1s}, ssh, {config::GroupFencer{{power, ssh}}, 2s}});
  EXPECT_EQ(problem(), "b:cannot_fence");
  fence_with({{SshFencer{}, 1s, {{"a", SshFencer{.host = "hypervisor"}}}}});
  EXPECT_EQ(ask().successor, "b");
}

TEST_F(Doctor, OnlyAStandbysFencerAgainstTheActiveCounts) {
  fence_with({{CommandFencer{}, 1s}});
  hosts["a"].snapshot.fencers = hosts["b"].snapshot.fencers = {{1, "command", "c", Readiness::failing}};
  EXPECT_EQ(ask().successor, "b");
  hosts["b"].snapshot.fencers[0].target = "a";
  EXPECT_EQ(ask().successor, "c");
  hosts["c"].snapshot.fencers = hosts["b"].snapshot.fencers;
  EXPECT_EQ(ask().successor, std::nullopt);
}

TEST_F(Doctor, OnlyTheHooksThatAFailoverRunsAreProblems) {
  hosts["a"].files.hooks = {{"promote", "is gone"}};
  hosts["b"].files.hooks = {{"demote", "is gone"}};
  const Diagnosis before = ask();
  EXPECT_EQ(before.successor, "b");
  hosts["b"].files.hooks = hosts["a"].files.hooks;
  EXPECT_EQ(ask().successor, "c");
  EXPECT_EQ(ask().worst_outage(), before.worst_outage() + 12200ms) << "b has its try first";
  hosts["a"].files.hooks = {{"demote", "is gone"}};
  EXPECT_EQ(problem(), "a:hook_missing");
}

TEST_F(Doctor, TheQuorumMustOutliveTheActivesHost) {
  ensemble.members[2].mode = "unreachable";
  ensemble.members.push_back({4, {"d", 2181}, true, "observer"});
  EXPECT_EQ(problem(), ":quorum_at_risk");
  ensemble.members[0].address.host = "elsewhere";
  EXPECT_EQ(ask().successor, "b");
  ensemble.voters = 5;
  EXPECT_EQ(ask().successor, std::nullopt) << "the running ensemble knows better than the file";
}

TEST_F(Doctor, AStalledStandbyOrAStrayWriterRulesItOut) {
  hosts["b"].snapshot.live_until = Instant::min();
  EXPECT_EQ(ask().successor, "c");
  hosts["a"].snapshot.forecast.writers = {"b"};
  EXPECT_EQ(problem(), "b:other_service_active");
}

TEST_F(Doctor, AStandbyThatTheElectionWouldOnlyJustTakeIsNoPromise) {
  hosts["b"].snapshot.forecast.weakness = Reason{Why::not_yet_following};
  EXPECT_EQ(ask().successor, "c");
  hosts["c"].snapshot.forecast.obstacle = Reason{Why::address_unreachable};
  EXPECT_EQ(problem(), "b:not_yet_following");
}

TEST_F(Doctor, HoldsTheHooksTimesAgainstTheLease) {
  hosts["a"].settings.hooks.demote = hosts["a"].settings.hooks.role = Command{};
  HookTimes& times = hosts["a"].snapshot.forecast.service.hook_times;
  times = {.look = 400ms, .slowest = 5s};
  EXPECT_EQ(problem(), "") << "a slow promotion says nothing of the demotion";
  times.look = 600ms;
  EXPECT_EQ(problem(), "a:hooks_too_slow");
  times.demote = 100ms;
  EXPECT_EQ(problem(), "");
}

TEST_F(Doctor, AnActiveThatCannotBeDemotedOrKeepItsStateIsAProblem) {
  Host& active = hosts["a"];
  active.files.state_directory = "no space left";
  EXPECT_EQ(problem(), "a:state_unwritable");
  active.snapshot.forecast.service.hazards = {"It takes writes as a replica."};
  EXPECT_EQ(problem(), "a:unsafe_setting");
  active.snapshot.forecast.service.denied = "REPLICAOF";
  EXPECT_EQ(problem(), "a:commands_denied");
}

TEST_F(Doctor, StatesTheLossOrThatItIsUnknown) {
  std::optional<std::int64_t>& lag = hosts["a"].snapshot.status.nodes.at(1).lag;
  lag = 120;
  EXPECT_EQ(ask().loss.lag, 120);
  EXPECT_EQ(ask().loss.unit, "bytes");
  EXPECT_EQ(ask().loss.window, 5s + 1s + 4s);
  lag.reset();
  EXPECT_EQ(ask().loss.lag, std::nullopt);
  EXPECT_EQ(ask().loss.window, std::nullopt);
  hosts["a"].snapshot.forecast.synchronous = true;
  EXPECT_EQ(ask().loss.window, 0s);
}

}  // namespace
}  // namespace tanist::controller
