#include <gtest/gtest.h>

#include "controller/failover/store/cluster_state_writer.h"
#include "controller/model/positions.h"

namespace tanist::controller {
namespace {

PromotionPlan plan_for(const std::string& node, std::int64_t epoch) {
  return {.breadcrumb = {.holder = {.node = node}, .epoch = Epoch{epoch}}};
}

TermWriter serving_at(const Position& position) {
  TermWriter writer({}, "a.1");
  writer.begin_promotion(plan_for("a", 1), "id");
  writer.begin_serving(position);
  return writer;
}

TermWriter succeeding(const TermWriter& old, const Position& position) {
  TermWriter writer(old.term(), "b.1");
  writer.mark_fenced(old.term().last.value());
  writer.begin_promotion(plan_for("b", static_cast<std::int64_t>(old.term().epoch()) + 1), "another");
  writer.begin_serving(position);
  return writer;
}

TEST(TermWriter, AHandoverStaysPlannedOnEveryExitUntilAnActiveServes) {
  TermWriter writer = serving_at({"x", 10});
  const Ticket before = writer.latest_ticket();
  EXPECT_GT(writer.begin_drain(), before) << "it must be written at once";
  EXPECT_TRUE(TermWriter(writer.term(), "b.1").term().planned) << "the active died";
  writer.begin_promotion(plan_for("a", 2), "id");
  writer.mark_demoted(std::nullopt, "", false);
  EXPECT_TRUE(writer.term().planned) << "it was given up, and the promotion failed";
  EXPECT_FALSE(succeeding(writer, {"y", 10, "x", 10}).term().planned);
}

TEST(TermWriter, KeepsTheTiesToEarlierLineagesAndTheClustersId) {
  const TermWriter third =
      succeeding(succeeding(serving_at({"x", 100}), {"y", 90, "x", 90}), {"z", 150, "y", 150});
  EXPECT_EQ(third.term().cluster_id, "id");
  EXPECT_EQ(share_of(third.term(), Position{"x", 100}), 90);
  EXPECT_EQ(share_of(third.term(), Position{"x", 40}), 40);
  EXPECT_EQ(share_of(succeeding(third, {"v", 30, "x", 30}).term(), Position{"y", 120}), 30);
  EXPECT_EQ(share_of(succeeding(third, {"unrelated", 5}).term(), Position{"x", 40}), std::nullopt);
}

TEST(TermWriter, TakesAnyTermThatItFinds) {
  const Term odd{.serving = true, .drained = true, .roster = {"b", "a"}, .notes = {{.node = "z"}}};
  EXPECT_EQ(TermWriter(odd, "a.1").term(), (Term{.tenure = "a.1", .roster = {"a", "b"}}));
}

TEST(TermWriterDeathTest, RefusesAStepOutOfOrder) {
  const TermWriter serving = serving_at({"x", 10});
  EXPECT_DEATH(TermWriter(serving.term(), "b.1").begin_promotion(plan_for("b", 2), "id"), "released");
  EXPECT_DEATH(TermWriter(serving).begin_promotion(plan_for("a", 1), "id"), "epoch");
  EXPECT_DEATH(TermWriter(serving).end_drain(Position{"x", 10}), "planned");
  EXPECT_DEATH(TermWriter(serving).mark_demoted(std::nullopt, "b", true), "drained");
  EXPECT_DEATH(TermWriter(serving).advance_position({"x", 9}), "has_fallen");
}

}  // namespace
}  // namespace tanist::controller
