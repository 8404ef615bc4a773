#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

using enum controller::DirectiveRequest::Kind;

class Orders : public Story {
 protected:
  Orders() { plan.placement = ClusterPlan::Placement::apart; }

  bool done(Node& asked, controller::DirectiveRequest::Kind kind, const std::string& node = "") {
    return await_outcome(asked, asked.direct(kind, node)).done;
  }

  void await_absence(const Node& witness) {
    await([&] { return witness.status().nodes.size() == 2; }, "the end of a session");
  }
};
INSTANTIATE_TEST_SUITE_P(, Orders, story_seeds());

TEST_P(Orders, ADrainedNodeHandsOverAndStaysOutAcrossRestarts) {
  plan.nodes = 2;
  start();
  ASSERT_TRUE(done(b(), drain, "a"));
  EXPECT_EQ(cluster->active(), &b());
  EXPECT_EQ(cluster->referee().lost(), 0U);
  await_order();
  EXPECT_FALSE(done(a(), drain, "b"));
  a().kill_sidecar();
  a().start_sidecar();
  b().crash_service();
  await_reason(a(), Why::drained);
  cluster->run_for(5 * kLease);
  EXPECT_FALSE(writable(a()));
  ASSERT_TRUE(done(a(), undrain, "a"));
  await_active_other_than(b());
}

TEST_P(Orders, ADrainedNodeIsPassedOverEvenIfItHoldsTheMost) {
  plan.service.synchronous = true;
  start();
  ASSERT_TRUE(done(a(), drain, "b"));
  cluster->run_for(2 * kLease);
  c().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 5);
  a().lose_power();
  EXPECT_EQ(&await_active_other_than(a()), &c());
}

TEST_P(Orders, ForgettingTheOnlyHolderOfSomeCommitsEndsTheWaitForIt) {
  plan.service = {.redis = false, .synchronous = true, .managed = config::Synchronous::unless_alone};
  start();
  EXPECT_FALSE(done(a(), forget, "b"));
  EXPECT_FALSE(done(a(), forget, "nobody"));
  b().machine.service.habits.link_broken = c().machine.service.habits.link_broken = true;
  await([&] { return a().times_said(Why::acknowledging_alone) > 0; }, "commits on a alone");
  cluster->run_for(kLease);
  a().lose_power();
  b().machine.service.habits = c().machine.service.habits = {};
  await_absence(b());
  cluster->run_for(5 * kLease);
  ASSERT_EQ(cluster->active(), nullptr);
  cluster->referee().allow_data_loss();
  ASSERT_TRUE(done(b(), forget, "a"));
  await_active_other_than(a());
}

TEST_P(Orders, ANodeThatComesBackIsNoLongerForgotten) {
  start();
  c().lose_power();
  await_absence(a());
  ASSERT_TRUE(done(b(), forget, "c"));
  EXPECT_TRUE(a().sidecar().failover().forecast().absent.empty());
  c().boot();
  await_order();
  cluster->run_for(kLease);
  c().lose_power();
  await_absence(a());
  EXPECT_EQ(a().sidecar().failover().forecast().absent, std::vector<std::string>{"c"});
}

TEST_P(Orders, AfterLeavingSidecarsComeAndGoAndNothingChanges) {
  start();
  ASSERT_TRUE(done(c(), leave));
  const int tasks = a().machine.tasks_run + b().machine.tasks_run;
  for (Node& node : cluster->nodes()) node.terminate_sidecar();
  cluster->run_for(2 * kLease);
  cluster->isolate(a().machine.host);
  for (Node& node : cluster->nodes()) node.start_sidecar();
  cluster->run_for(10 * kLease);
  EXPECT_TRUE(writable(a()));
  EXPECT_EQ(a().machine.tasks_run + b().machine.tasks_run, tasks);

  EXPECT_FALSE(done(b(), adopt));
  cluster->network().heal();
  await([&] { return b().status().nodes.size() == 3; }, "every node");
  ASSERT_TRUE(done(b(), adopt));
  EXPECT_EQ(&await_order(), &a());
  EXPECT_EQ(all_said(Why::promoting), 0);
  a().lose_power();
  await_active_other_than(a());
}

TEST_P(Orders, AdoptionTakesTheActiveThatAnOperatorChoseAndRefusesTwo) {
  start();
  ASSERT_TRUE(done(a(), leave));
  b().machine.service.promote_by_hand();
  cluster->run_for(kLease);
  EXPECT_FALSE(done(c(), adopt));
  EXPECT_TRUE(writable(a()) && writable(b()));
  a().machine.service.demote();
  cluster->run_for(kLease);
  ASSERT_TRUE(done(c(), adopt));
  EXPECT_EQ(&await_order(), &b());
}

TEST_P(Orders, APrimaryThatWasDemotedJustBeforeTheOrderIsNotAdopted) {
  plan.service = all_hooks();
  start();
  ASSERT_TRUE(done(a(), leave));
  a().machine.service.demote();
  b().machine.service.promote_by_hand();
  cluster->run_for(kLease);
  const int adoptions = all_said(Why::adopted);
  b().machine.service.demote();
  c().direct(adopt);
  await_order();
  EXPECT_EQ(all_said(Why::adopted), adoptions);
}

TEST_P(Orders, AServiceThatTheGuardIsStillDemotingIsNotAdopted) {
  start();
  await_outcome(a(), a().ask_for_pause(true));
  a().machine.ailments.demote = Mischief::fail;
  cluster->delete_by_hand("/tanist/orders/ActiveStandbyElectorLock");
  await([&] { return a().times_said(Why::demote_failed) > 0; }, "a failed demotion");
  cluster->run_for(kLease / 20);
  b().direct(leave);
  await([&] { return !c().status().managed; }, "the cluster to be left");
  const int adoptions = all_said(Why::adopted);
  c().direct(adopt);
  cluster->run_for(kLease * 6 / 10);  // Past the back-off, and before the kill.
  ASSERT_TRUE(a().machine.service.primary());
  EXPECT_NE(a().status().reason.find("finish a demotion"), std::string::npos) << a().status().reason;
  EXPECT_EQ(all_said(Why::adopted), adoptions);
}

TEST_P(Orders, AGuardThatHangsAsTheClusterIsLeftIsReplacedBeforeItCanDemote) {
  start();
  a().freeze_guard(3 * kLease / 2);
  a().direct(leave);
  cluster->run_for(4 * kLease);
  ASSERT_FALSE(a().status().managed);
  a().terminate_sidecar();
  cluster->run_for(kLease);
  EXPECT_TRUE(writable(a()));
}

TEST_P(Orders, NobodyLeavesWhileANodeCouldNotHearOfIt) {
  start();
  c().lose_power();
  await_absence(a());
  EXPECT_FALSE(done(a(), leave));
  EXPECT_TRUE(a().status().managed);
}

}  // namespace
}  // namespace tanist::simulation
