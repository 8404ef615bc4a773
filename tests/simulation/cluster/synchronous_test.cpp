// A service that the sidecars run, and whose commits wait for the standbys that they name.
#include <gmock/gmock.h>

#include "tests/simulation/cluster/drill.h"
#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

class Managed : public Story {
 protected:
  void start_with(int nodes, config::Synchronous mode = config::Synchronous::unless_alone) {
    plan.nodes = nodes;
    plan.service = {.redis = false, .synchronous = true, .managed = mode};
    start();
    await_ready();
  }

  // c takes b's timeline at b's fork, and more writes than b, and loses its power three leases later.
  void expect_twin_to_lose(Duration sidecar_pause, bool promoted_again = false) {
    plan.placement = ClusterPlan::Placement::apart;
    start_with(3);
    a().ask_for_handover({"b"});
    await([&] { return writable(b()); }, "the promotion");
    c().machine.service.habits.link_broken = true;
    await_acknowledgements();
    b().lose_power();
    a().lose_power();
    c().pause_sidecar(sidecar_pause);
    c().machine.service.promote_by_hand();
    ASSERT_EQ(c().machine.service.observe().position->lineage,
              fmt::format("{}/{}", b().machine.service.timeline(), c().machine.service.writes().size()));
    cluster->run_for(3 * kLease);
    ASSERT_GT(c().machine.service.writes().size(), b().machine.service.writes().size());

    c().lose_power();
    c().machine.service.habits = {};
    c().boot();
    cluster->run_for(3 * kLease);
    if (promoted_again) {
      c().machine.service.promote_by_hand();
      c().lose_power();
    }
    cluster->boot_all();
    await_active_other_than(c());
    await_order();
    EXPECT_EQ(cluster->referee().lost(), 0U);
  }
};

TEST_P(Managed, AnActiveThatIsCutOffAcknowledgesNothingMore) {
  start_with(3);
  const int alone_before = a().times_said(Why::acknowledging_alone);
  cluster->isolate(a().machine.host);
  await_active_other_than(a());
  await_acknowledgements();

  EXPECT_EQ(cluster->referee().lost(), 0U);
  EXPECT_EQ(a().times_said(Why::acknowledging_alone), alone_before);
}

TEST_P(Managed, AnActiveGoesOnAloneAndThenNoStandbyLeadsUntilItHasCaughtUp) {
  start_with(2);
  const int alone_before = a().times_said(Why::acknowledging_alone);
  b().machine.ailments.replication_stalls = true;
  await([&] { return a().times_said(Why::acknowledging_alone) > alone_before; }, "it to go on alone");
  await_acknowledgements();
  EXPECT_FALSE(ask_doctor(*cluster, a()).successor);

  a().lose_power();
  await_reason(b(), Why::unproved);
  a().boot();
  EXPECT_EQ(&await_active_other_than(b()), &a());
  b().machine.ailments = {};
  await_ready();

  a().lose_power();
  EXPECT_EQ(&await_active_other_than(a()), &b());
  EXPECT_EQ(cluster->referee().lost(), 0U);
}

TEST_P(Managed, WhenCommitsMustAlwaysWaitTheyDo) {
  start_with(2, config::Synchronous::always);
  b().lose_power();
  cluster->run_for(kLease / 10);
  const std::size_t before = cluster->referee().acknowledged();
  cluster->run_for(5 * kLease);
  EXPECT_EQ(cluster->referee().acknowledged(), before);

  b().boot();
  await_acknowledgements();
}

TEST_P(Managed, ARestartOfTheActiveKeepsItsRoleAndItsTimeline) {
  start_with(3);
  const std::int64_t timeline = a().machine.service.timeline();
  const int run = a().machine.service.run();

  EXPECT_TRUE(await_outcome(b(), b().ask_for_maintenance("a", false)).done);

  EXPECT_EQ(&await_order(), &a());
  EXPECT_EQ(a().machine.service.run(), run + 1);
  EXPECT_EQ(a().machine.service.timeline(), timeline);
}

TEST_P(Managed, ATimelineThatNeverServedIsNotBegunAgainAfterAWipe) {
  plan.placement = ClusterPlan::Placement::apart;
  start_with(3, config::Synchronous::never);
  a().ask_for_handover({"c"});
  await([&] { return writable(c()); }, "the promotion");
  const std::int64_t timeline = c().machine.service.timeline();
  c().kill_sidecar();
  c().crash_service();
  c().machine.service.start(ModelService::Data::none);  // So only its state file can tell of that timeline.
  c().machine.service.crash();
  cluster->wipe_ensemble();
  c().start_sidecar();

  EXPECT_GT(await_active_other_than(c()).machine.service.timeline(), timeline);
}

TEST_P(Managed, AStandbyPromotedByHandOntoTheActivesTimelineDoesNotPassForItsFollower) {
  expect_twin_to_lose(kLease);
}

TEST_P(Managed, ATwinThatCrashedBeforeItsSidecarSawItDoesNotPassForAFollower) {
  expect_twin_to_lose(10 * kLease);
}

TEST_P(Managed, ATwinThatIsPromotedByHandAgainDoesNotPassForABranchOfTheActive) {
  expect_twin_to_lose(kLease, true);
}

TEST_P(Managed, ATwinIsStillKnownAfterTheNextFailover) {
  start_with(3);
  c().machine.ailments.saving = controller::SavedData::Outcome::failed;  // So it is never rebuilt.
  a().ask_for_handover({"b"});
  await([&] { return writable(b()); }, "the promotion");
  c().machine.service.promote_by_hand();
  ASSERT_EQ(c().machine.service.timeline(), b().machine.service.timeline());
  await([&] { return !c().machine.service.running(); }, "the demotion");
  c().start_service();
  await([&] { return a().follows(b()); }, "a standby");
  cluster->run_for(kLease);

  ASSERT_TRUE(hand_over(b(), {"a"}).done);
  cluster->run_for(kLease);
  ASSERT_TRUE(c().machine.persisted);
  EXPECT_THAT(c().machine.persisted->stray_lineages, testing::ElementsAre(testing::EndsWith("@c")));
}

TEST_P(Managed, OnlyAStandbyIsClonedAgainAndOneAtATime) {
  start_with(3);
  EXPECT_FALSE(await_outcome(b(), b().ask_for_maintenance("a", true)).done);

  const std::uint64_t first = a().ask_for_maintenance("b", true);
  cluster->run_for(20ms);
  EXPECT_FALSE(await_outcome(c(), c().ask_for_maintenance("c", true)).done);
  EXPECT_TRUE(await_outcome(a(), first).done);
  EXPECT_TRUE(b().follows(a()));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Managed, story_seeds());

}  // namespace
}  // namespace tanist::simulation
