// How other failover tools have gone wrong when the network, the ensemble or a fencer did.
#include <memory>

#include "controller/failover/store/paths.h"
#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

class CoordinationFailure : public Story {
 protected:
  CoordinationFailure() { plan.placement = ClusterPlan::Placement::apart; }

  SimulatedMember& member(int id) { return cluster->ensemble().member(id); }

  // Strikes the node's next multi that has such a step on this znode. The result tells whether it has.
  template <typename Step>
  static std::shared_ptr<bool> lose_once(Node& node, const std::string& path, Mishap mishap) {
    auto struck = std::make_shared<bool>(false);
    node.machine.mishaps = [=](const wire::Request& request) {
      const auto* multi = std::get_if<wire::Multi>(&request);
      const auto matches = [&](const wire::Step& step) {
        return std::holds_alternative<Step>(step) && std::get<Step>(step).path == path;
      };
      if (*struck || multi == nullptr || !std::ranges::any_of(multi->steps, matches)) return Mishap::none;
      *struck = true;
      return mishap;
    };
    return struck;
  }

  const controller::Paths paths{plan.settings.cluster};
};
INSTANTIATE_TEST_SUITE_P(, CoordinationFailure, story_seeds());

TEST_P(CoordinationFailure, AFencerThatNeverReturnsGivesWayToTheNext) {
  plan.settings.fencing = {peer_fencer(), command_fencer()};
  start();
  cluster->isolate(a().machine.host);
  await_active_other_than(a());
  EXPECT_EQ(all_said(Why::fencer_failed), 1);
  EXPECT_FALSE(a().powered());
}

TEST_P(CoordinationFailure, WithNoFencerThatWorksNobodyIsPromotedUntilAnOperatorVouches) {
  plan.nodes = 2;
  plan.settings.fencing = {command_fencer()};
  start();
  b().machine.ailments.command_fencer = Mischief::fail;
  EXPECT_FALSE(await_outcome(b(), b().vouch_for("a")).done);
  a().lose_power();
  cluster->run_for(20s);
  EXPECT_FALSE(writable(b()));
  EXPECT_EQ(b().why(), Why::cannot_fence);
  EXPECT_EQ(b().sidecar().failover().reason().subject, "a");
  EXPECT_LT(b().times_said(Why::cannot_fence), 8);

  EXPECT_FALSE(await_outcome(b(), b().vouch_for("b")).done);
  EXPECT_TRUE(await_outcome(b(), b().vouch_for("a")).done);
  EXPECT_LT(time_until([&] { return cluster->active() == &b(); }), kLease);
}

TEST_P(CoordinationFailure, AnIsolatedActiveStepsDownWithinTheGrantedTimeoutNotTheOneAskedFor) {
  plan.settings.coordination.session_timeout = 10 * kLease;
  plan.member.settings.max_session_timeout = kLease;
  start();
  cluster->isolate(a().machine.host);
  EXPECT_LT(time_until([&] { return !writable(a()); }), kLease * 85 / 100);
  const Node& next = await_active_other_than(a());

  cluster->network().heal();
  EXPECT_EQ(&await_order(), &next);
}

TEST_P(CoordinationFailure, RepliesThatComeLateDoNotStretchTheLease) {
  start();
  cluster->network().set_delay(kLease / 100, kLease / 70);
  cluster->run_for(kLease);
  ASSERT_TRUE(writable(a()));
  for (int id = 1; id <= plan.members; ++id) cluster->network().cut(a().machine.host, id);
  EXPECT_LT(time_until([&] { return !writable(a()); }), kLease * 62 / 100);
  await_active_other_than(a());
}

TEST_P(CoordinationFailure, WithNoQuorumTheActiveDemotesAndTheClusterRecoversUnaided) {
  start();
  member(1).stop(SimulatedMember::Stop::kill);
  member(2).stop(SimulatedMember::Stop::power_cut);
  EXPECT_LT(time_until([&] { return !writable(a()) && !a().says_active(); }), kLease * 85 / 100);
  member(3).stop(SimulatedMember::Stop::kill);
  cluster->run_for(5 * kLease);
  EXPECT_EQ(a().why(), Why::no_ensemble);

  cluster->ensemble().start_all();
  await_order();
}

TEST_P(CoordinationFailure, ALockThatOutlivedAnOutageIsNotTrusted) {
  start();
  for (int id = 1; id <= plan.members; ++id) member(id).stop(SimulatedMember::Stop::power_cut);
  cluster->run_for(2 * kLease);
  cluster->ensemble().start_all();
  EXPECT_EQ(await_order().status().epoch, controller::Epoch{2});
}

TEST_P(CoordinationFailure, AMemberThatLagsChangesNoRole) {
  start();
  for (int id = 1; id <= plan.members; ++id) {
    cluster->ensemble().isolate(id);
    cluster->network().reset_a_connection(a().machine.host);
    cluster->run_for(2 * kLease);
    cluster->network().heal();
    cluster->run_for(kLease);
  }
  EXPECT_EQ(a().machine.tasks_run, 0);
  EXPECT_EQ(cluster->referee().promotions(), 1);
}

TEST_P(CoordinationFailure, ARollingRestartOfTheEnsembleRunsNoHook) {
  start();
  for (const int id : {static_cast<int>(cluster->ensemble().leader()->id()), 1, 2, 3}) {
    member(id).stop(SimulatedMember::Stop::kill);
    cluster->run_for(kLease);
    member(id).start();
    cluster->run_for(kLease);
  }
  for (const Node& node : cluster->nodes()) EXPECT_EQ(node.machine.tasks_run, 0);
}

TEST_P(CoordinationFailure, ALostReplyToTheClaimLeavesNoOrphanLock) {
  plan.nodes = 2;
  start();
  const auto struck = lose_once<wire::Create>(b(), paths.lock, Mishap::reply_lost);
  a().crash_service();
  EXPECT_LT(time_until([&] { return cluster->active() == &b(); }), kLease);
  EXPECT_TRUE(*struck);
}

TEST_P(CoordinationFailure, ALostReleaseIsSentAgain) {
  plan.nodes = 2;
  start();
  const auto struck = lose_once<wire::Delete>(a(), paths.lock, Mishap::request_lost);
  EXPECT_TRUE(hand_over(b()).done);
  EXPECT_TRUE(*struck);
  EXPECT_EQ(b().times_said(Why::fencing), 0);
}

TEST_P(CoordinationFailure, ALostReplyToTheBreadcrumbCostsNoEpoch) {
  plan.nodes = 2;
  start();
  const auto struck = lose_once<wire::Create>(b(), paths.breadcrumb, Mishap::reply_lost);
  a().crash_service();
  EXPECT_EQ(await_active_other_than(a()).status().epoch, controller::Epoch{2});
  EXPECT_TRUE(*struck);
}

TEST_P(CoordinationFailure, DeletingLockAndBreadcrumbByHandSkipsNoFencing) {
  start();
  cluster->isolate(a().machine.host);
  cluster->delete_by_hand(paths.breadcrumb);
  cluster->delete_by_hand(paths.lock);
  await_active_other_than(a());
  EXPECT_EQ(all_said(Why::fenced), 1);
}

TEST_P(CoordinationFailure, ALongFreezeOfEveryLinkStartsNoFenceDuel) {
  plan.nodes = 2;
  plan.settings.fencing = {command_fencer()};
  start();
  for (const HostId host : cluster->hosts()) cluster->isolate(host);
  cluster->run_for(3 * kLease);
  cluster->network().heal();
  cluster->run_for(5 * kLease);
  EXPECT_TRUE(b().powered());
  EXPECT_NE(cluster->active(), nullptr);
}

TEST_P(CoordinationFailure, ASynchronousServiceLosesNothingToPartitionsKillsAndPauses) {
  plan.service.synchronous = true;
  plan.settings.failover.max_per_minute = 1000;
  start();
  for (int round = 0; round < 9; ++round) {
    Node& active = *cluster->active();
    if (round % 3 == 0) cluster->isolate(active.machine.host);
    if (round % 3 == 1) active.kill_sidecar();
    if (round % 3 == 2) active.pause_sidecar(2 * kLease);
    await_active_other_than(active);
    cluster->network().heal();
    active.boot();
    await_order();
  }
  EXPECT_GT(cluster->referee().acknowledged(), 0);
  EXPECT_EQ(cluster->referee().lost(), 0);
}

TEST_P(CoordinationFailure, AnIsolatedAsynchronousActiveLosesOnlyWhatItTookWithinItsLease) {
  start();
  constexpr std::size_t kMostInFlight = 2;
  const std::size_t before = cluster->referee().acknowledged();
  cluster->isolate(a().machine.host);
  cluster->run_for(kLease * 62 / 100);
  const std::size_t taken = cluster->referee().acknowledged() - before;
  await_active_other_than(a());
  EXPECT_GE(cluster->referee().lost(), taken);
  EXPECT_LE(cluster->referee().lost(), taken + kMostInFlight);
}

}  // namespace
}  // namespace tanist::simulation
