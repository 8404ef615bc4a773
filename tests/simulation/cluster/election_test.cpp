// Who is chosen, and when nobody is.
#include "tests/simulation/cluster/cluster_scenario.h"
#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

using Election = Story;
INSTANTIATE_TEST_SUITE_P(, Election, story_seeds());

TEST_P(Election, ASeedReplaysExactly) {
  Scheduler again(GetParam());
  run_cluster_scenario(scheduler);
  run_cluster_scenario(again);
  EXPECT_EQ(scheduler.timeline(), again.timeline());
  EXPECT_EQ(scheduler.steps(), again.steps());
}

TEST_P(Election, ARunningPrimaryIsAdoptedUntouchedWhateverItsPriority) {
  plan.priorities = {1, 200, 200};
  start();
  EXPECT_EQ(a().why(), Why::adopted);
  EXPECT_EQ(a().machine.tasks_run, 0);
}

TEST_P(Election, AStandbyThatHasRestartedWinsIfItHoldsMoreThanOneThatKeptUp) {
  start();
  await_ready();
  c().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 5);
  a().lose_power();
  b().crash_service();
  b().start_service();

  EXPECT_EQ(&await_active_other_than(a()), &b());
}

TEST_P(Election, StandbysWaitForAPrimaryWhoseSidecarIsLate) {
  build();
  b().boot();
  c().boot();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(b().why(), Why::primary_elsewhere);

  a().boot();
  EXPECT_EQ(&await_order(), &a());
}

TEST_P(Election, StandbysWhosePositionsMoveKnowThatTheyHaveAPrimary) {
  plan.service = all_hooks();
  build();
  b().boot();
  c().boot();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(all_said(Why::claiming_free_lock), 0);

  a().boot();
  EXPECT_EQ(&await_order(), &a());
}

TEST_P(Election, ALoneStandbyIsNotPromotedUntilItHasCompany) {
  plan.placement = ClusterPlan::Placement::apart;
  plan.origin = ClusterPlan::Origin::standbys_with_data;
  build();
  cluster->ensemble().start_all();
  a().boot();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(a().why(), Why::lone_standby);
  EXPECT_FALSE(writable(a()));

  b().boot();
  await([&] { return cluster->active() != nullptr; }, "an active");
}

TEST_P(Election, AMistypedClusterNameLeadsNothing) {
  start();
  config::Settings mistyped = plan.settings;
  mistyped.cluster = "ordres";
  Node& stranger = cluster->add_node("d", mistyped);
  stranger.boot();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(stranger.why(), Why::lone_standby);
  EXPECT_FALSE(writable(stranger));
}

TEST_P(Election, TheFreshestWinsOverAHigherPriority) {
  plan.priorities = {100, 200, 50};
  plan.service.synchronous = true;
  start();
  b().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 4);
  a().lose_power();
  EXPECT_EQ(&await_active_other_than(a()), &c());
  EXPECT_EQ(cluster->referee().lost(), 0);
}

TEST_P(Election, TheFreshestWinsEvenWhenOnlyAnotherCanFence) {
  plan.settings.fencing = {command_fencer()};
  plan.service.synchronous = true;
  start();
  b().machine.ailments.command_fencer = Mischief::fail;
  c().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 4);
  a().lose_power();
  EXPECT_EQ(&await_active_other_than(a()), &b());
  EXPECT_EQ(cluster->referee().lost(), 0);
}

TEST_P(Election, PriorityDecidesAmongEqualsAndThereIsNoFailback) {
  plan.service = {.redis = false, .role_hook = true};
  plan.priorities = {250, 50, 200};
  start();
  a().lose_power();
  EXPECT_EQ(&await_active_other_than(a()), &c());

  a().boot();
  cluster->run_for(5 * kLease);
  EXPECT_TRUE(a().follows(c()));
}

TEST_P(Election, PriorityZeroIsNeverPromoted) {
  plan.nodes = 2;
  plan.priorities = {100, 0};
  start();
  a().lose_power();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(b().why(), Why::never_promoted);
  EXPECT_FALSE(writable(b()));
}

TEST_P(Election, ANodePastMaxLagIsPromotedOnlyOnAnOverride) {
  plan.nodes = 2;
  plan.settings.failover.max_lag = 10;
  start();
  b().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease);
  a().lose_power();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(b().why(), Why::too_far_behind);
  EXPECT_FALSE(hand_over(b(), {"b"}).done);
  EXPECT_FALSE(writable(b()));

  EXPECT_TRUE(hand_over(b(), {"b", true}).done);
  EXPECT_EQ(cluster->active(), &b());
}

TEST_P(Election, TheRateLimitStopsFlappingButLetsTheLastActiveResume) {
  plan.settings.failover.max_per_minute = 2;
  start();
  Node* active = &a();
  for (int failover = 0; failover < 2; ++failover) {
    active->machine.ailments.probe = Mischief::hang;
    Node& next = await_active_other_than(*active);
    active->machine.ailments = {};
    await_order();
    active = &next;
  }
  active->machine.ailments.probe = Mischief::hang;
  cluster->run_for(5 * kLease);
  EXPECT_EQ(active->why(), Why::no_fit_successor);
  active->crash_service();
  cluster->run_for(kLease);
  EXPECT_EQ(cluster->active(), nullptr);
  EXPECT_EQ(all_said(Why::rate_limited), 2);

  active->machine.ailments = {};
  active->start_service();
  EXPECT_EQ(&await_order(), active);
}

TEST_P(Election, ATwinIsRefusedWhileTheOriginalLives) {
  start();
  Node& twin = cluster->add_node("a", plan.settings);
  twin.boot();
  await([&] { return !twin.sidecar_running(); }, "the twin's exit");
  EXPECT_EQ(twin.why(), Why::twin_refused);
  EXPECT_EQ(twin.machine.tasks_run, 0);
  EXPECT_EQ(a().why(), Why::adopted);
}

TEST_P(Election, ATwinMustFenceTheOriginalLikeAnyOther) {
  plan.nodes = 1;
  plan.placement = ClusterPlan::Placement::apart;
  plan.service = {.redis = false, .role_hook = true};
  plan.settings.fencing = {peer_fencer()};
  start();
  a().kill_sidecar();
  Node& twin = cluster->add_node("a", plan.settings);
  twin.boot();
  await_reason(twin, Why::cannot_fence);
  EXPECT_FALSE(writable(twin));
}

TEST_P(Election, AGrantedTimeoutThatLeavesNoTimeToDemoteIsRefused) {
  plan.origin = ClusterPlan::Origin::standbys_with_data;
  plan.member.settings.min_session_timeout = plan.member.settings.max_session_timeout = kLease / 2;
  build();
  cluster->boot_all();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(a().why(), Why::lease_too_short);
  EXPECT_EQ(cluster->referee().promotions(), 0);
}

TEST_P(Election, AWipedEnsembleKeepsTheEpochAndWhomToFence) {
  start();
  ASSERT_TRUE(hand_over(a(), {"b"}).done);
  await_order();
  cluster->run_for(kLease / 2);
  const controller::Epoch before = b().status().epoch;

  cluster->isolate(b().machine.host);
  cluster->wipe_ensemble();
  for (Node* node : {&a(), &c()}) {
    node->kill_sidecar();
    node->start_sidecar();
  }
  cluster->run_for(kLease / 10);
  cluster->network().heal();
  EXPECT_GT(await_order().status().epoch, before);
  EXPECT_EQ(all_said(Why::fenced), 1);
}

TEST_P(Election, AfterAWipeTheLastActiveIsAskedForItsPositionThoughItWasFencedByItsLease) {
  plan.placement = ClusterPlan::Placement::apart;
  plan.priorities = {1, 200, 0};
  plan.settings.fencing = {lease_fencer()};
  plan.settings.hooks.timeout = kLease / 5;
  start();
  await_ready();
  for (Node* standby : {&b(), &c()}) standby->machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 5);
  for (Node& node : cluster->nodes()) node.kill_sidecar();
  cluster->wipe_ensemble();
  cluster->run_for(kLease);
  // It registers, and sleeps while b claims the lock. Then it is slower than b to tell its position.
  a().start_sidecar();
  cluster->run_for(kLease / 10);
  a().pause_sidecar(kLease * 2 / 3);
  a().machine.ailments.look = Mischief::late;
  cluster->boot_all();
  await([&] { return cluster->active() != nullptr; }, "an active");
  EXPECT_EQ(cluster->active(), &a());
  EXPECT_EQ(b().times_said(Why::fenced), 1);
}

TEST_P(Election, AfterAWipeANodeThatMissedAPromotionWaitsForTheOthers) {
  plan.placement = ClusterPlan::Placement::apart;
  start();
  a().lose_power();
  const controller::Epoch before = await_active_other_than(a()).status().epoch;
  cluster->run_for(5 * kLease);
  cluster->wipe_ensemble();
  a().boot();
  EXPECT_GT(await_order().status().epoch, before);
  EXPECT_EQ(a().times_said(Why::promoting), 0);
}

TEST_P(Election, LosingAnyStandbysHostNeverDisturbsTheActive) {
  start();
  int leaders_lost = 0;
  for (int round = 0; round < 12; ++round) {
    Node& active = *cluster->active();
    // Every other round, the role moves off the host that leads the ensemble.
    if (round % 2 == 0 && cluster->ensemble().leader()->id() == active.machine.host) {
      ASSERT_TRUE(hand_over(active).done);
    }
    Node& steady = await_order();
    Node* victim = cluster->node_on(cluster->ensemble().leader()->id());
    if (round % 2 == 1 || victim == &steady) victim = cluster->node_on(steady.machine.host % 3 + 1);
    leaders_lost += cluster->ensemble().member(victim->machine.host).leading() ? 1 : 0;

    cluster->run_for(scheduler.random().between(0s, kLease / 5));
    victim->lose_power();
    ASSERT_FALSE(cluster->run_until([&] { return cluster->active() != &steady; }, 2 * kLease));
    victim->boot();
    ASSERT_FALSE(cluster->run_until([&] { return cluster->active() != &steady; }, 2 * kLease));
  }
  EXPECT_GE(leaders_lost, 6);
  EXPECT_EQ(all_said(Why::lease_lost), 0);
}

}  // namespace
}  // namespace tanist::simulation
