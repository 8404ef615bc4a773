#include "tests/simulation/cluster/model_resources.h"
#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

class Resources : public Story {
 protected:
  Resources() { plan.settings.resources = {model_resource(false, 0), model_resource(true, 1)}; }

  void start_alone() {
    plan.only_resources = true;
    plan.service = {.redis = false, .role_hook = true};
    start();
  }

  static bool all_run(const Node& node) {
    return resource_runs(node.machine, 0) && resource_runs(node.machine, 1);
  }
};
INSTANTIATE_TEST_SUITE_P(, Resources, story_seeds());

TEST_P(Resources, OneThatDiesIsRestartedInPlaceAFewTimesAndThenTheRoleMoves) {
  start_alone();
  for (std::size_t death = 0; death < controller::ResourceGroup::kRestartsInPlace; ++death) {
    a().crash_service();
    await([&] { return all_run(a()); }, "a restart");
  }
  cluster->run_for(2 * kLease);
  EXPECT_EQ(cluster->active(), &a());
  EXPECT_EQ(all_said(Why::promoting), 0);
  a().crash_service();
  EXPECT_TRUE(all_run(await_active_other_than(a())));
}

TEST_P(Resources, AServiceThatCouldStartNowhereComesBackByItself) {
  start_alone();
  for (Node& node : cluster->nodes()) node.machine.ailments.resource_start = Mischief::fail;
  a().crash_service();
  cluster->run_for(40s);
  EXPECT_EQ(cluster->active(), nullptr);
  for (Node& node : cluster->nodes()) node.machine.ailments = {};
  EXPECT_TRUE(all_run(await_order()));
}

TEST_P(Resources, ASuccessorWaitsOutAStopThatNothingCanKill) {
  plan.settings.resources[0].stop_timeout = 4 * kLease;
  start_alone();
  a().machine.ailments.resource_stop = Mischief::late;
  cluster->isolate(a().machine.host);
  await_active_other_than(a());
  EXPECT_FALSE(resource_runs(a().machine, 0));
}

TEST_P(Resources, TheWaitEndsWhenTheOldActiveIsBackWithAllStopped) {
  plan.settings.resources[0].stop_timeout = 1h;
  start_alone();
  a().lose_power();
  await([&] { return all_said(Why::fencer_failed) > 0; }, "the peer fencer to fail");
  a().boot();
  EXPECT_TRUE(all_run(await_order()));
}

TEST_P(Resources, OneThatHangsAsItStopsDoesNotGetItsDemotedServiceKilled) {
  start();
  await([&] { return all_run(a()); }, "the resources");
  a().machine.ailments.resource_stop = Mischief::hang;
  cluster->isolate(a().machine.host);
  const Node& next = await_active_other_than(a());
  await([&] { return all_run(next); }, "the resources");
  EXPECT_TRUE(a().machine.service.running());
}

TEST_P(Resources, OneThatFailsToStopIsKilledBeforeTheLeaseEnds) {
  plan.settings.resources = {model_resource(true, 0)};
  start();
  await([&] { return resource_runs(a().machine, 0); }, "the resource");
  a().machine.ailments.resource_stop = Mischief::fail;
  a().kill_sidecar();
  cluster->run_for(kLease);
  EXPECT_FALSE(resource_runs(a().machine, 0));
}

TEST_P(Resources, OneThatCanStartNowhereLeavesTheServiceServing) {
  build();
  for (Node& node : cluster->nodes()) node.machine.ailments.resource_start = Mischief::fail;
  cluster->boot_all();
  cluster->run_for(3 * controller::ResourceGroup::kFailureMemory + 15s);
  await([&] { return cluster->active() != nullptr; }, "an active");
  EXPECT_LE(all_said(Why::promoting), std::ssize(cluster->nodes()));
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(Resources, ANewGuardStopsAStrayBesideHooksThatTellNoRole) {
  plan.service = {.redis = false};
  plan.origin = ClusterPlan::Origin::standbys_with_data;
  build();
  cluster->boot_all();
  Node& standby = &await_order() == &a() ? b() : a();
  standby.kill_guard();
  cluster->run_for(kLease);
  standby.toggle_resource(1);
  await([&] { return !resource_runs(standby.machine, 1); }, "a stop");
  await_order();
}

TEST_P(Resources, OneThatIsStartedOnAStandbyIsStoppedAndItsServiceIsLeftAlone) {
  start();
  const int tasks = b().machine.tasks_run;
  b().toggle_resource(1);
  await([&] { return !resource_runs(b().machine, 1); }, "a stop");
  EXPECT_EQ(b().machine.tasks_run, tasks);
}

TEST_P(Resources, OneThatIsStartedByHandDuringATakeoverDoesNotCostTheNewActiveItsGrant) {
  plan.settings.resources[1].stop_timeout = 2 * kLease;
  plan.service = {.redis = false, .position_hook = true};
  plan.origin = ClusterPlan::Origin::standbys_with_data;
  plan.placement = ClusterPlan::Placement::apart;
  plan.priorities = {200, 100, 100};
  start();
  await_ready();
  // So that the claimant has looked at its own service, and waits for an answer, as the resource starts.
  cluster->on_announcement = [this](const Node& node, const controller::Reason& reason) {
    if (reason.why == Why::fenced) (&node == &b() ? c() : b()).pause_sidecar(kLease * 2 / 3);
  };
  a().lose_power();
  await([&] { return all_said(Why::fenced) > 0; }, "a takeover");
  Node& claimant = b().times_said(Why::fenced) > 0 ? b() : c();
  cluster->run_for(kLease / 10);
  const int demotions = claimant.times_said(Why::demoting_stray);
  claimant.machine.ailments.resource_stop = Mischief::late;
  claimant.toggle_resource(1);
  const Node& next = await_active_other_than(a());
  cluster->run_for(3 * kLease);
  EXPECT_GT(claimant.times_said(Why::demoting_stray), demotions);
  EXPECT_TRUE(writable(next));
}

}  // namespace
}  // namespace tanist::simulation
