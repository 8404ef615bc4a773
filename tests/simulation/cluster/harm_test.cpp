// Ordinary days, on which Tanist must leave a service no worse off than with nothing.
#include <algorithm>

#include "tests/simulation/cluster/drill.h"
#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

class NoHarm : public Story {
 protected:
  static Habits& habits(Node& node) { return node.machine.service.habits; }
  [[nodiscard]] Duration grace() const { return plan.settings.health.grace; }
  bool ready() { return ask_doctor(*cluster, b()).successor.has_value(); }

  void expect_untouched() {
    EXPECT_EQ(cluster->active(), &a());
    EXPECT_EQ(cluster->referee().promotions(), 1);
    EXPECT_EQ(cluster->referee().kills(), 0);
  }

  controller::HistoryEntry await_entry(const std::string& kind) {
    std::optional<controller::HistoryEntry> found;
    await(
        [&] {
          const auto history = b().status().history;
          for (std::size_t index = 0; history && index < history->size(); ++index) {
            if (history->at(index).kind == kind) found = history->at(index);
          }
          return found.has_value();
        },
        "an entry in the history");
    return found.value();
  }

  void break_every_link() {
    habits(b()).link_broken = habits(c()).link_broken = true;
    cluster->run_for(3 * plan.settings.failover.max_delay);
  }
};

TEST_P(NoHarm, AServiceThatComesBackEmptyDuringAHandoverIsNotPromotedAgain) {
  plan.service = all_hooks();
  start();
  a().ask_for_handover({});
  await_reason(a(), Why::awaiting_successor);
  a().crash_service();
  a().start_service(ModelService::Data::none);
  await_active_other_than(a());
  EXPECT_EQ(a().times_said(Why::promoting), 0);
}

TEST_P(NoHarm, AScriptThatEndsWithinTheGraceIsLeftAlone) {
  plan.settings.health.grace = 30s;
  start();
  habits(a()).script = Habits::Script::reading;
  cluster->run_for(20s);
  EXPECT_EQ(a().status().self.health, healthcheck::State::degraded);
  EXPECT_TRUE(a().machine.service.busy());
  habits(a()) = {};
  cluster->run_for(5s);
  expect_untouched();
}

TEST_P(NoHarm, AfterTheGraceAScriptIsEndedAndTheRoleStays) {
  start();
  habits(a()).script = Habits::Script::reading;
  EXPECT_GT(time_until([&] { return !a().machine.service.busy(); }), grace());
  cluster->run_for(5s);
  expect_untouched();
}

TEST_P(NoHarm, AScriptThatCannotBeEndedCostsAKillOnlyOnceASuccessorWaits) {
  start();
  habits(a()).script = Habits::Script::writing;
  await_reason(a(), Why::degraded);
  b().crash_service();
  c().crash_service();
  cluster->run_for(10s);
  EXPECT_EQ(a().why(), Why::no_fit_successor);
  expect_untouched();

  b().start_service();
  EXPECT_EQ(&await_active_other_than(a()), &b());
  EXPECT_EQ(await_entry("kill").code, "killed_for_successor");
}

TEST_P(NoHarm, WithNoRoleHookARestartDuringAHandoverThatFailsIsMadeGood) {
  plan.service = {.redis = false, .position_hook = true};
  plan.origin = ClusterPlan::Origin::standbys_with_data;
  plan.priorities = {200, 100, 100};
  plan.settings.failover.handover_timeout = 5s;
  start();
  b().machine.ailments.replication_stalls = c().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 2);
  const std::uint64_t request = a().ask_for_handover({});
  await_reason(a(), Why::awaiting_successor);
  a().crash_service();
  await([&] { return a().status().self.health != healthcheck::State::healthy; }, "the crash to show");
  a().start_service();
  EXPECT_FALSE(await_outcome(a(), request).done);
  await([&] { return writable(a()); }, "a to take writes again");
}

TEST_P(NoHarm, AFullServiceNeverCausesAFailover) {
  start();
  habits(a()).full = true;
  cluster->run_for(10 * grace());
  EXPECT_EQ(a().why(), Why::degraded);
  expect_untouched();
}

TEST_P(NoHarm, ChecksThatFailEverywhereMoveNothingUntilAStandbyIsWell) {
  plan.service = all_hooks();
  start();
  for (Node& node : cluster->nodes()) node.machine.ailments.probe = Mischief::fail;
  cluster->run_for(10s);
  EXPECT_EQ(a().why(), Why::no_fit_successor);
  expect_untouched();

  c().machine.ailments = {};
  EXPECT_EQ(&await_active_other_than(a()), &c());
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(NoHarm, WithNoRoleHookAnActiveThatRestartedAloneIsPromotedAgain) {
  plan.nodes = 2;
  plan.origin = ClusterPlan::Origin::standbys_with_data;
  plan.priorities = {100, 0};
  plan.service = {.redis = false, .position_hook = true};
  start();
  a().crash_service();
  await_reason(a(), Why::no_fit_successor);
  a().start_service();
  EXPECT_EQ(&await_order(), &a());
}

TEST_P(NoHarm, AServiceThatDeniesOurCommandsIsNotAskedToMove) {
  start();
  for (Node& node : cluster->nodes()) habits(node).denies = true;
  cluster->run_for(kLease);
  EXPECT_FALSE(ready());
  EXPECT_FALSE(hand_over(b()).done);
  expect_untouched();
}

TEST_P(NoHarm, StandbysThatStoppedReplicatingWaitForTheActivesAof) {
  plan.service.durable = true;
  start();
  EXPECT_TRUE(ready());
  break_every_link();
  EXPECT_FALSE(ready());
  a().crash_service();
  await_reason(b(), Why::not_replicating);
  EXPECT_EQ(b().status().awaited, "a");
  a().start_service();
  await([&] { return cluster->active() == &a(); }, "a to resume");
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(NoHarm, AnActiveThatLostItsAofAndTookAFewWritesDoesNotPassForWhole) {
  plan.service.durable = true;
  start();
  cluster->run_for(10s);
  for (Node& node : cluster->nodes()) node.lose_power();
  a().machine.service.start(ModelService::Data::none);
  a().machine.service.write(1'000'000);
  a().machine.service.crash();
  cluster->boot_all();
  await_active_other_than(a());
}

TEST_P(NoHarm, AStandbyThatWasStoppedWaitsForTheActiveAfterAShutdown) {
  plan.settings.failover.max_delay = 10s;
  start();
  c().crash_service();
  cluster->run_for(1s);
  b().crash_service();
  a().crash_service();
  c().start_service();
  await_reason(c(), Why::not_replicating);
  a().start_service();
  await([&] { return cluster->active() == &a(); }, "a to resume");
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(NoHarm, WhenEveryNodeComesBackEmptyTheLossIsOnRecord) {
  start();
  for (Node& node : cluster->nodes()) node.crash_service();
  cluster->run_for(kLease);
  for (Node& node : cluster->nodes()) node.start_service(ModelService::Data::none);
  await_order();
  EXPECT_EQ(await_entry("discard").code, "data_lost");
}

TEST_P(NoHarm, WhenEveryAofComesBackEmptyAnOperatorDecides) {
  plan.service.durable = true;
  start();
  for (Node& node : cluster->nodes()) node.crash_service();
  cluster->run_for(kLease);
  for (Node& node : cluster->nodes()) node.start_service(ModelService::Data::none);
  cluster->run_for(5 * kLease);
  EXPECT_EQ(a().why(), Why::restarted_empty);
  EXPECT_EQ(cluster->active(), nullptr);
  hand_over(a(), {.to = "a", .allow_data_loss = true});
  EXPECT_EQ(&await_order(), &a());
}

TEST_P(NoHarm, UnderAPauseReplicasLeaveACrashedPrimaryBeforeItCanComeBack) {
  start();
  await_outcome(a(), a().ask_for_pause(true));
  a().crash_service();
  EXPECT_LT(time_until([&] { return !b().machine.service.upstream() && !c().machine.service.upstream(); }),
            100ms);
}

TEST_P(NoHarm, AfterAPowerCutTheBestSnapshotLeadsAndTheLossIsOnRecord) {
  plan.settings.failover.max_lag = 5;
  start();
  cluster->run_for(3s);
  for (Node& node : cluster->nodes()) node.lose_power();
  for (Node& node : cluster->nodes()) {
    node.machine.service.start(ModelService::Data::older);
    node.boot();
  }
  const Node& leader = await_order();
  await([&] { return leader.status().history && leader.status().history->size() >= 2; }, "the history");
  EXPECT_GT(leader.status().history->at(1).left_behind, 5);
  EXPECT_TRUE(leader.status().history->at(1).at_least);
}

TEST_P(NoHarm, TheLastCopyStaysApartFromAClusterThatEmptyHostsHaveFounded) {
  plan.service = all_hooks();
  plan.placement = ClusterPlan::Placement::apart;
  start();
  const Writes held = c().machine.service.writes();
  cluster->isolate(c().machine.host);
  a().replace_host();
  b().replace_host();
  c().machine.service.follow(std::nullopt);
  cluster->wipe_ensemble();
  a().boot();
  b().boot();
  await([&] { return cluster->active() != nullptr; }, "a new cluster");
  cluster->network().heal();
  await_reason(c(), Why::other_cluster);
  cluster->run_for(10s);
  EXPECT_EQ(c().machine.service.writes(), held);

  cluster->referee().allow_data_loss();
  EXPECT_TRUE(hand_over(c(), {"c", true}).done);
  EXPECT_EQ(&await_order(), &c());
}

TEST_P(NoHarm, AStandbyThatIsCutOffFromEverythingDetaches) {
  start();
  cluster->isolate(c().machine.host);
  await([&] { return !c().machine.service.upstream(); }, "c to detach");
  cluster->network().heal();
  EXPECT_EQ(&await_order(), &a());
}

TEST_P(NoHarm, AnotherClustersLaterEpochUnseatsNobody) {
  start();
  c().transplant_host();
  c().machine.persisted->last.epoch = controller::Epoch{50};
  c().boot();
  await_reason(c(), Why::other_cluster);
  cluster->run_for(5s);
  EXPECT_TRUE(c().machine.service.foreign());
  expect_untouched();
}

TEST_P(NoHarm, WhatAnOldActiveAloneHeldIsSavedBeforeItFollows) {
  start();
  a().machine.ailments.saving = controller::SavedData::Outcome::failed;
  cluster->isolate(a().machine.host);
  await_active_other_than(a());
  const Writes held = a().machine.service.writes();
  EXPECT_EQ(await_entry("failover").left_behind, std::nullopt) << "nobody knows yet";
  cluster->network().heal();
  await_reason(a(), Why::cannot_save);
  cluster->run_for(3s);
  EXPECT_EQ(a().machine.service.writes(), held);

  a().machine.ailments = {};
  await_order();
  EXPECT_TRUE(a().machine.saved_writes.contains(held.back()));
  EXPECT_EQ(await_entry("discard").left_behind, cluster->referee().lost());
}

TEST_P(NoHarm, AStandbyThatNobodyReachesOrThatDoesNotApplyIsPassedOver) {
  plan.priorities = {100, 200, 100};
  start();
  (GetParam() % 2 == 0 ? habits(b()).firewalled : habits(b()).not_applying) = true;
  cluster->run_for(5s);
  EXPECT_EQ(ask_doctor(*cluster, a()).successor, "c");
  EXPECT_FALSE(hand_over(a(), {.to = "b"}).done);
  a().lose_power();
  EXPECT_EQ(&await_active_other_than(a()), &c());
}

TEST_P(NoHarm, APromotionThatLosesDataIsUndoneBeforeAnyoneFollows) {
  start();
  habits(b()).not_applying = true;
  cluster->run_for(plan.settings.failover.max_delay / 3);
  EXPECT_FALSE(hand_over(a(), {.to = "b"}).done);
  EXPECT_EQ(b().times_said(Why::promotion_lost_data), 1);
  await_order();
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(NoHarm, ASlowPromotionGetsItsTimeAndAStuckOneDoesNot) {
  start();
  b().machine.ailments.promote = Mischief::slow;
  c().machine.ailments.promote = Mischief::stuck;
  hand_over(a(), {.to = "c"});
  await([&] { return c().times_said(Why::promote_failed) == 1; }, "c to give up");
  hand_over(await_order(), {.to = "b"});
  await([&] { return cluster->active() == &b(); }, "b to be promoted");
  EXPECT_EQ(b().times_said(Why::promote_failed), 0);
}

TEST_P(NoHarm, AnActiveThatIsCutOffHoldsWritesWithinHalfASecondAndGoesOnIfHealed) {
  plan.settings.coordination.session_timeout = 4s;
  plan.member = member_options(4s);
  start();
  cluster->run_for(scheduler.random().between(1s, 2s));
  cluster->isolate(a().machine.host);
  EXPECT_LT(time_until([&] { return !writable(a()); }), 500ms);
  cluster->network().heal();
  cluster->run_for(8s);
  expect_untouched();
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(NoHarm, LosingOnlyTheStandbysOrOnlyTheEnsembleHoldsNoWrite) {
  plan.placement = ClusterPlan::Placement::apart;
  plan.settings.coordination.session_timeout = 4s;
  plan.member = member_options(4s);
  start();
  cluster->cut_from_ensemble(a().machine.host);
  cluster->run_for(1s);
  cluster->network().heal();
  cluster->run_for(2s);
  b().lose_power();
  c().lose_power();
  cluster->run_for(10s);
  EXPECT_EQ(a().times_said(Why::holding_writes), 0);
  expect_untouched();
}

TEST_P(NoHarm, TheSuccessorDemotesARedisWhoseSidecarAndGuardDiedTogether) {
  if (GetParam() % 2 == 0) plan.settings.fencing = {peer_fencer()};
  start();
  a().kill_guard();
  a().kill_sidecar();
  await_active_other_than(a());
  EXPECT_TRUE(a().machine.service.running());
  EXPECT_FALSE(a().machine.service.primary());
}

TEST_P(NoHarm, TheActiveDemotesARedisThatBootsAsAPrimaryButNotOneThatWasRetiredByHand) {
  start();
  c().terminate_sidecar();
  cluster->run_for(2 * kLease);
  c().crash_service();
  c().start_service();
  c().machine.service.promote_by_hand();
  await([&] { return !writable(c()); }, "c to be demoted");
  EXPECT_EQ(await_entry("drift").code, "demoted_remotely");

  cluster->run_for(kLease);
  c().machine.service.promote_by_hand();
  cluster->run_for(5s);
  EXPECT_TRUE(writable(c()));
}

TEST_P(NoHarm, ANodeThatLostItsStateNeverCutsItsOwnPower) {
  plan.nodes = 2;
  plan.priorities = {100, 0};
  plan.placement = ClusterPlan::Placement::apart;
  plan.settings.fencing = {peer_fencer(), command_fencer()};
  start();
  a().kill_sidecar();
  ++a().machine.installations;
  a().machine.persisted.reset();
  a().start_sidecar();
  EXPECT_EQ(&await_order(), &a());
  EXPECT_EQ(a().machine.service.run(), 1);
}

TEST_P(NoHarm, ANewGuardOnAHungDiskStillEnforcesTheLease) {
  start();
  a().hang_disk(30s);
  a().kill_guard();
  cluster->run_for(kLease / 2);
  cluster->isolate(a().machine.host);
  await_active_other_than(a());
  EXPECT_FALSE(a().machine.service.primary());
}

INSTANTIATE_TEST_SUITE_P(Seeds, NoHarm, story_seeds());

// Half an hour takes long to simulate, so one seed must do.
class SlowStory : public Story {};

TEST_P(SlowStory, AServerAtTheAddressOfAHostLongGoneIsLeftAlone) {
  plan.placement = ClusterPlan::Placement::apart;
  start();
  c().terminate_sidecar();
  cluster->run_for(2 * kLease);
  c().crash_service();
  cluster->run_for(31min);
  c().start_service(ModelService::Data::none);
  c().machine.service.promote_by_hand();
  cluster->run_for(5s);
  EXPECT_TRUE(writable(c()));
}

INSTANTIATE_TEST_SUITE_P(Seeds, SlowStory, testing::Values(1));

}  // namespace
}  // namespace tanist::simulation
