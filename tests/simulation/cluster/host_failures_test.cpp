// How other failover tools have gone wrong when a service, a hook or the controller itself did.
#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

class HostFailure : public Story {
 protected:
  // Runs `fault` on the node that next gives this reason, just after it does.
  void upon(Why why, std::function<void(Node&)> fault) {
    cluster->on_announcement = [this, why, fault = std::move(fault)](Node& node,
                                                                     const controller::Reason& reason) {
      if (reason.why != why || std::exchange(struck, true)) return;
      scheduler.after(0s, [fault, &node] { fault(node); });
    };
  }

  Duration two_checks() { return 2 * plan.settings.health.interval; }

  bool struck = false;
};
INSTANTIATE_TEST_SUITE_P(, HostFailure, story_seeds());

TEST_P(HostFailure, AnActiveThatIsDemotedBehindOurBackIsReplaced) {
  start();
  a().machine.service.demote();
  EXPECT_LT(time_until([&] { return a().times_said(Why::role_drifted) == 1; }), two_checks());
  await_order();
}

TEST_P(HostFailure, AStandbyThatIsPromotedBehindOurBackIsDemoted) {
  start();
  b().machine.service.promote_by_hand();
  EXPECT_LT(time_until([&] { return !writable(b()); }), two_checks());
  EXPECT_EQ(b().times_said(Why::demoting_stray), 1);
  EXPECT_EQ(&await_order(), &a());
}

TEST_P(HostFailure, AFormerActiveThatWakesDoesNotWinWithOlderData) {
  plan.nodes = 2;
  plan.placement = ClusterPlan::Placement::apart;
  plan.settings.failover.max_lag = 10;
  start();
  a().pause_sidecar(4 * kLease);
  await_active_other_than(a());
  cluster->run_for(kLease);
  b().pause_sidecar(6 * kLease);
  cluster->network().cut_both_ways(a().machine.host, b().machine.host);
  await_reason(a(), Why::too_far_behind);
  EXPECT_FALSE(writable(a()));

  cluster->network().heal();
  EXPECT_EQ(&await_order(), &b());
}

TEST_P(HostFailure, AWinnerThatIsFrozenAfterFencingDoesNotPromoteWhenItWakes) {
  plan.placement = ClusterPlan::Placement::apart;
  start();
  Node* frozen = nullptr;
  upon(Why::fenced, [&](Node& node) { (frozen = &node)->pause_sidecar(4 * kLease); });
  a().lose_power();
  const Node& next = await_active_other_than(a());
  ASSERT_NE(frozen, nullptr);
  await([&] { return frozen->follows(next); }, "the frozen node to follow");
  EXPECT_EQ(frozen->times_said(Why::promoting), 0);
}

TEST_P(HostFailure, AFrozenSidecarStopsSayingActiveAndItsGuardDemotes) {
  start();
  a().pause_sidecar(5 * kLease);
  EXPECT_LT(time_until([&] { return !a().says_active() && !writable(a()); }), kLease * 85 / 100);
  await_active_other_than(a());
}

TEST_P(HostFailure, AHealthCheckThatHangsCountsAsAFailure) {
  start();
  a().machine.ailments.probe = Mischief::hang;
  await_active_other_than(a());
  EXPECT_EQ(a().times_said(Why::moving_for_health), 1);
}

TEST_P(HostFailure, APromoteHookThatHangsIsEndedAndAnotherNodeTakesOver) {
  plan.service = all_hooks();
  plan.priorities = {100, 200, 100};
  start();
  b().machine.ailments.promote = Mischief::hang;
  c().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 4);
  a().crash_service();
  EXPECT_EQ(&await_active_other_than(a()), &c());
  EXPECT_GE(b().times_said(Why::promote_failed), 1);
}

TEST_P(HostFailure, ADemoteHookThatHangsEndsInAKillWithinTheLease) {
  plan.service = all_hooks();
  plan.settings.hooks.timeout = 10 * kLease;
  start();
  a().machine.ailments.demote = Mischief::hang;
  cluster->isolate(a().machine.host);
  EXPECT_LT(time_until([&] { return !a().machine.service.running(); }), kLease * 9 / 10);
  await_active_other_than(a());
}

TEST_P(HostFailure, AServiceThatCanBeNeitherDemotedNorKilledBlocksEveryPromotion) {
  plan.service = {.redis = false};
  plan.origin = ClusterPlan::Origin::empty_standbys;
  plan.priorities = {200};
  start();
  a().machine.ailments = {.demote = Mischief::fail, .probe = Mischief::hang};
  cluster->run_for(10 * kLease);
  EXPECT_EQ(b().why(), Why::cannot_fence);
  EXPECT_EQ(cluster->referee().promotions(), 1);

  a().machine.ailments = {};
  await_order();
}

TEST_P(HostFailure, AFailedDemotionIsHeardEvenFromANodeThatHasLostTheLock) {
  plan.service = {.redis = false, .role_hook = true};
  plan.settings.fencing = {lease_fencer()};
  start();
  a().machine.ailments.demote = Mischief::hang;
  cluster->delete_by_hand("/tanist/orders/ActiveStandbyElectorLock");
  cluster->run_for(10 * kLease);
  EXPECT_GT(all_said(Why::cannot_fence), 0);
  EXPECT_EQ(cluster->referee().promotions(), 1);

  a().machine.ailments = {};
  await_order();
}

TEST_P(HostFailure, SigtermWithASlowDemoteHookHandsOverWithNoFencing) {
  plan.service = all_hooks();
  plan.settings.hooks.timeout = 3 * kLease;
  start();
  a().machine.ailments.demote = Mischief::late;
  a().terminate_sidecar();
  await([&] { return a().times_said(Why::released) == 1; }, "the release");
  EXPECT_LT(time_until([&] { return cluster->active() != nullptr; }), kLease / 4);
  EXPECT_EQ(all_said(Why::fencing), 0);
  EXPECT_EQ(cluster->referee().lost(), 0);
  await([&] { return !a().sidecar_running(); }, "the exit");
}

TEST_P(HostFailure, SigkillHalfWayThroughAStopLeadsToFencing) {
  plan.service = all_hooks();
  start();
  a().machine.ailments.demote = Mischief::late;
  upon(Why::draining, &Node::kill_sidecar);
  a().terminate_sidecar();
  await_active_other_than(a());
  EXPECT_EQ(all_said(Why::fenced), 1);
}

TEST_P(HostFailure, AHandoverWaitsForASuccessorThatLags) {
  start();
  b().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease);
  scheduler.after(kLease / 2, [&] { b().machine.ailments = {}; });
  EXPECT_TRUE(hand_over(c(), {"b"}).done);
  EXPECT_EQ(cluster->active(), &b());
  EXPECT_EQ(cluster->referee().lost(), 0);
}

TEST_P(HostFailure, AHandoverToANodeThatNeverCatchesUpFailsWithNoOutage) {
  start();
  b().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease);
  EXPECT_FALSE(hand_over(c(), {"b"}).done);
  EXPECT_EQ(a().machine.tasks_run, 0);
}

TEST_P(HostFailure, TheOldActiveResumesWhenItsSuccessorDiesHalfWay) {
  start();
  upon(Why::draining, [&](Node&) { b().lose_power(); });
  EXPECT_FALSE(hand_over(c(), {"b"}).done);
  await([&] { return cluster->active() == &a(); }, "a to resume");
  EXPECT_EQ(cluster->referee().lost(), 0);
}

TEST_P(HostFailure, AnActiveThatRestartsEmptyBetweenChecksForfeitsAndWipesNobody) {
  plan.service.synchronous = true;
  start();
  a().machine.service.crash();
  a().machine.service.start(ModelService::Data::none);
  await([&] { return a().times_said(Why::service_restarted) == 1; }, "the restart to be seen");
  await_active_other_than(a());
  EXPECT_EQ(cluster->referee().lost(), 0);
}

TEST_P(HostFailure, AServiceThatComesBackWritableIsDemotedAndNeverCalledActive) {
  start();
  a().lose_power();
  const Node& next = await_active_other_than(a());
  a().boot();
  a().machine.service.promote_by_hand();
  EXPECT_LT(time_until([&] { return !writable(a()) || a().says_active(); }), two_checks());
  EXPECT_FALSE(a().says_active());
  EXPECT_EQ(&await_order(), &next);
}

TEST_P(HostFailure, SlowPromotionsAndQuickDemotionsNeverOverlap) {
  plan.service = all_hooks();
  plan.nodes = 2;
  plan.settings.hooks.timeout = 2 * kLease;
  plan.settings.failover.max_per_minute = 1000;
  start();
  for (Node& node : cluster->nodes()) node.machine.ailments.promote = Mischief::late;
  for (int flip = 0; flip < 50; ++flip) {
    cluster->delete_by_hand("/tanist/orders/ActiveStandbyElectorLock");
    cluster->run_for(scheduler.random().between(kLease / 4, 2 * kLease));
  }
  EXPECT_GT(all_said(Why::promoting), 25);
  await_order();
}

TEST_P(HostFailure, TheGuardDemotesAtOnceWhenOnlyTheSidecarIsKilled) {
  start();
  a().kill_sidecar();
  EXPECT_LT(time_until([&] { return !writable(a()); }), kLease / 10);
  await_active_other_than(a());
}

TEST_P(HostFailure, ASidecarThatIsRestartedAtOnceHoldsANewElection) {
  start();
  a().kill_sidecar();
  a().start_sidecar();
  EXPECT_EQ(await_order().status().epoch, controller::Epoch{2});
}

TEST_P(HostFailure, AGuardThatIsKilledIsReplacedWithNoChangeOfRole) {
  start();
  a().kill_guard();
  EXPECT_FALSE(cluster->run_until([&] { return cluster->active() != &a(); }, 2 * kLease));
  a().pause_sidecar(2 * kLease);
  EXPECT_LT(time_until([&] { return !writable(a()); }), kLease * 85 / 100);
}

TEST_P(HostFailure, AReplacedGuardKillsAServiceThatNeverAnsweredIt) {
  plan.settings.hooks.timeout = 4 * kLease;
  start();
  a().machine.ailments.look = Mischief::hang;
  a().machine.ailments.demote = Mischief::hang;
  cluster->isolate(a().machine.host);
  a().kill_guard();
  EXPECT_LT(time_until([&] { return !writable(a()); }), kLease * 9 / 10);
  await_active_other_than(a());
}

TEST_P(HostFailure, TheDemoteHookRunsEvenForADeadService) {
  plan.service = all_hooks();
  start();
  a().crash_service();
  await_active_other_than(a());
  EXPECT_EQ(a().machine.tasks_run, 1);
  EXPECT_EQ(all_said(Why::fencing), 0);
}

TEST_P(HostFailure, NoStepOfAHandoverOrTakeoverIsADeadEndWhenEverySidecarCrashesThere) {
  plan.settings.failover.max_per_minute = 1000;
  start();
  for (const Why step :
       {Why::awaiting_successor, Why::draining, Why::handing_over, Why::released, Why::claiming_free_lock,
        Why::promoting, Why::promoted, Why::fencing, Why::fenced, Why::comparing_positions}) {
    struck = false;
    upon(step, [&](Node& node) {
      cluster->isolate(node.machine.host);
      for (Node& each : cluster->nodes()) each.kill_sidecar();
    });
    const bool planned = step != Why::fencing && step != Why::fenced && step != Why::comparing_positions;
    planned ? void(a().ask_for_handover({})) : cluster->active()->kill_sidecar();
    await([&] { return struck; }, "the step");
    cluster->run_for(kLease / 10);
    cluster->boot_all();
    cluster->run_for(2 * kLease);
    cluster->network().heal();
    await_order();
  }
}

}  // namespace
}  // namespace tanist::simulation
