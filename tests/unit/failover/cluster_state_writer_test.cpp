#include "controller/failover/store/cluster_state_writer.h"

#include <gtest/gtest.h>

#include "controller/model/positions.h"

namespace tanist::controller {
namespace {

PromotionPlan plan_for(const std::string& node, std::int64_t epoch) {
  return {.breadcrumb = {.holder = {.node = node}, .epoch = Epoch{epoch}}};
}

ClusterStateWriter serving_at(const Position& position) {
  ClusterStateWriter writer({}, "a.1");
  writer.begin_promotion(plan_for("a", 1), "id");
  writer.begin_serving(position);
  return writer;
}

ClusterStateWriter succeeding(const ClusterStateWriter& old, const Position& position) {
  ClusterStateWriter writer(old.state(), "b.1");
  writer.mark_fenced(old.state().last.value());
  writer.begin_promotion(plan_for("b", static_cast<std::int64_t>(old.state().epoch()) + 1), "another");
  writer.begin_serving(position);
  return writer;
}

TEST(ClusterStateWriter, AHandoverStaysPlannedOnEveryExitUntilAnActiveServes) {
  ClusterStateWriter writer = serving_at({"x", 10});
  const Ticket before = writer.latest_ticket();
  EXPECT_GT(writer.begin_drain(), before) << "it must be written at once";
  EXPECT_TRUE(ClusterStateWriter(writer.state(), "b.1").state().planned) << "the active died";
  writer.begin_promotion(plan_for("a", 2), "id");
  writer.mark_demoted(std::nullopt, "", false);
  EXPECT_TRUE(writer.state().planned) << "it was given up, and the promotion failed";
  EXPECT_FALSE(succeeding(writer, {"y", 10, "x", 10}).state().planned);
}

TEST(ClusterStateWriter, KeepsTheTiesToEarlierLineagesAndTheClustersId) {
  const ClusterStateWriter third =
      succeeding(succeeding(serving_at({"x", 100}), {"y", 90, "x", 90}), {"z", 150, "y", 150});
  EXPECT_EQ(third.state().cluster_id, "id");
  EXPECT_EQ(share_of(third.state(), Position{"x", 100}), 90);
  EXPECT_EQ(share_of(third.state(), Position{"x", 40}), 40);
  EXPECT_EQ(share_of(succeeding(third, {"v", 30, "x", 30}).state(), Position{"y", 120}), 30);
  EXPECT_EQ(share_of(succeeding(third, {"unrelated", 5}).state(), Position{"x", 40}), std::nullopt);
}

TEST(ClusterStateWriter, TakesAnyTermThatItFinds) {
  const ClusterState odd{
      .serving = true, .drained = true, .known_nodes = {"b", "a"}, .notes = {{.node = "z"}}};
  EXPECT_EQ(ClusterStateWriter(odd, "a.1").state(),
            (ClusterState{.claim_id = "a.1", .known_nodes = {"a", "b"}}));
}

TEST(TermWriterDeathTest, RefusesAStepOutOfOrder) {
  const ClusterStateWriter serving = serving_at({"x", 10});
  EXPECT_DEATH(ClusterStateWriter(serving.state(), "b.1").begin_promotion(plan_for("b", 2), "id"),
               "released");
  EXPECT_DEATH(ClusterStateWriter(serving).begin_promotion(plan_for("a", 1), "id"), "epoch");
  EXPECT_DEATH(ClusterStateWriter(serving).end_drain(Position{"x", 10}), "planned");
  EXPECT_DEATH(ClusterStateWriter(serving).mark_demoted(std::nullopt, "b", true), "drained");
  EXPECT_DEATH(ClusterStateWriter(serving).advance_position({"x", 9}), "has_fallen");
}

}  // namespace
}  // namespace tanist::controller
