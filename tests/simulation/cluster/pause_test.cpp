#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

class Pause : public Story {
 protected:
  Pause() { plan.priorities = {100, 200, 200}; }

  void start_paused() {
    start();
    ASSERT_TRUE(await_outcome(c(), c().ask_for_pause(true)).done);
    ASSERT_TRUE(a().status().paused && b().status().paused);
    cluster->referee().pin(&a());
  }

  void resume_at(Node& node) {
    cluster->referee().pin(nullptr);
    ASSERT_TRUE(await_outcome(node, node.ask_for_pause(false)).done);
  }
};
INSTANTIATE_TEST_SUITE_P(, Pause, story_seeds());

TEST_P(Pause, TheActivesSidecarRestartsWithNoFencingElectionOrLoss) {
  plan.placement = ClusterPlan::Placement::apart;
  start_paused();
  a().terminate_sidecar();
  EXPECT_LT(time_until([&] { return !a().sidecar_running(); }), kLease / 5);
  EXPECT_FALSE(writable(a()));
  a().start_sidecar();
  EXPECT_LT(time_until([&] { return cluster->active() == &a(); }), kLease / 4);
  EXPECT_EQ(all_said(Why::fencing) + all_said(Why::comparing_positions), 0);
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(Pause, ItCallsOffTheHandoverOfASidecarThatIsStopping) {
  plan.placement = ClusterPlan::Placement::apart;
  start();
  b().machine.ailments.replication_stalls = c().machine.ailments.replication_stalls = true;
  cluster->run_for(kLease / 2);
  a().terminate_sidecar();
  await_reason(a(), Why::awaiting_successor);
  c().ask_for_pause(true);
  await([&] { return a().why() != Why::awaiting_successor; }, "the end of the handover");
  b().machine.ailments.replication_stalls = c().machine.ailments.replication_stalls = false;
  await([&] { return !a().sidecar_running(); }, "the sidecar's exit");
  EXPECT_EQ(all_said(Why::stopping_paused), 1);
  EXPECT_EQ(all_said(Why::handing_over) + all_said(Why::no_successor), 0);
}

TEST_P(Pause, TheGuardStillDemotesAndOnlyTheSameNodeResumes) {
  start_paused();
  a().kill_sidecar();
  EXPECT_LT(time_until([&] { return !writable(a()); }), kLease);
  cluster->run_for(3 * kLease);
  EXPECT_EQ(b().why(), Why::paused);
  a().start_sidecar();
  EXPECT_EQ(&await_order(), &a());
}

TEST_P(Pause, ItOutlastsTheLossOfEveryHost) {
  start_paused();
  for (Node& node : cluster->nodes()) node.lose_power();
  b().boot();
  c().boot();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(b().why(), Why::paused);
  resume_at(b());
  await_reason(b(), Why::not_replicating);  // It restarted, so a may have gone on without it.
  a().boot();
  await_order();
}

TEST_P(Pause, AnActiveThatFailsItsChecksKeepsItsRole) {
  start_paused();
  a().machine.ailments.probe = Mischief::fail;
  cluster->run_for(2 * kLease);
  EXPECT_TRUE(writable(a()));
  resume_at(a());
  await_active_other_than(a());
}

TEST_P(Pause, AnActiveThatComesBackWithOlderDataWaitsForTheOperator) {
  start_paused();
  a().crash_service();
  cluster->run_for(kLease / 2);
  a().start_service(ModelService::Data::older);
  await_reason(a(), Why::paused_behind);
  EXPECT_FALSE(writable(a()));
  resume_at(a());
  await_active_other_than(a());
}

TEST_P(Pause, AnOperatorMayStillHandOverOrOverride) {
  start_paused();
  cluster->referee().pin(&c());
  EXPECT_TRUE(hand_over(b(), {"c"}).done);
  await_order();
  c().lose_power();
  await_reason(b(), Why::paused);
  cluster->referee().pin(&b());
  EXPECT_FALSE(hand_over(b(), {"b"}).done);
  EXPECT_TRUE(hand_over(b(), {"b", true}).done);
  EXPECT_TRUE(b().status().paused);
}

TEST_P(Pause, ItIsRefusedWithoutTheEnsemble) {
  start();
  cluster->isolate(c().machine.host);
  await_reason(c(), Why::no_ensemble);
  EXPECT_FALSE(await_outcome(c(), c().ask_for_pause(true)).done);
  cluster->network().heal();
  EXPECT_FALSE(await_order().status().paused);
}

}  // namespace
}  // namespace tanist::simulation
