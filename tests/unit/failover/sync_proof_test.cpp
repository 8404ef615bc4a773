#include "controller/failover/election/sync_proof.h"

#include <gtest/gtest.h>

#include "controller/failover/election/ranking.h"
#include "controller/failover/store/cluster_state_writer.h"

namespace tanist::controller {
namespace {

const std::string kPoll = "poll";

// The primary, a, branched timeline 2 from timeline 1 at 100.
Position on_first(std::int64_t offset) { return {.lineage = "1", .offset = offset, .generation = 1}; }
Position on_second(std::int64_t offset) { return {"2", offset, "1", 100, 2}; }

SyncStandbySet sync_standbys_of(std::vector<std::string> standbys) {
  return {"a", 2, std::move(standbys), true, on_first(100)};
}

NodeRecord witness(const std::string& name, std::optional<Position> position) {
  return {.identity = {.node = name},
          .priority = 100,
          .can_promote = true,
          .service = ServiceRole::standby,
          .tells_position = true,
          .position = std::move(position),
          .answered = kPoll};
}

bool proved(const SyncStandbySet& sync_standbys, const std::vector<const NodeRecord*>& candidate_first) {
  return prove_holds_all_commits(sync_standbys, *candidate_first.front(), candidate_first, kPoll).gap.empty();
}

TEST(SyncProof, TheFreshestIsProvedOnceEveryStandbyHasAnswered) {
  const NodeRecord b = witness("b", on_second(200));
  const NodeRecord c = witness("c", on_second(150));
  EXPECT_TRUE(proved(sync_standbys_of({"b", "c"}), {&b, &c}));
  EXPECT_FALSE(proved(sync_standbys_of({"b", "c"}), {&c, &b}));
  EXPECT_FALSE(proved(sync_standbys_of({"b", "c"}), {&b})) << "c may have confirmed a later commit";
  EXPECT_TRUE(proved(sync_standbys_of({"b"}), {&b}));
}

TEST(SyncProof, OnlyAStandbysAnswerToThisPollCounts) {
  const NodeRecord b = witness("b", on_second(200));
  NodeRecord stale = witness("c", on_second(150));
  stale.answered = "an earlier one";
  NodeRecord stopped = witness("c", on_second(150));
  stopped.service = ServiceRole::stopped;
  const NodeRecord replaying = witness("c", std::nullopt);
  for (const NodeRecord& c : {stale, stopped, replaying})
    EXPECT_FALSE(proved(sync_standbys_of({"b", "c"}), {&b, &c}));
  EXPECT_EQ(prove_holds_all_commits(sync_standbys_of({"b", "c"}), b, {&b, &stale}, "").gap, "")
      << "a forecast takes any position";
}

TEST(SyncProof, ThePrimaryStandsInForAMissingStandby) {
  const NodeRecord a = witness("a", on_second(200));
  const NodeRecord level = witness("b", on_second(200));
  const NodeRecord behind = witness("b", on_second(199));
  EXPECT_TRUE(proved(sync_standbys_of({"b", "c"}), {&a}));
  EXPECT_TRUE(proved(sync_standbys_of({"b", "c"}), {&level, &a}));
  EXPECT_FALSE(proved(sync_standbys_of({"b", "c"}), {&behind, &a}));
}

TEST(SyncProof, WhatAnAdoptedPrimaryAcknowledgedMayBeOnNoStandby) {
  SyncStandbySet sync_standbys = sync_standbys_of({"b"});
  sync_standbys.covered = false;
  const NodeRecord b = witness("b", on_second(900));
  EXPECT_FALSE(proved(sync_standbys, {&b}));
}

TEST(SyncProof, CommitsFromBeforeThePromotionAreHeldOnlyAtTheFloor) {
  const NodeRecord short_of_it = witness("b", on_first(99));
  const NodeRecord at_it = witness("b", on_first(100));
  EXPECT_FALSE(proved(sync_standbys_of({"b"}), {&short_of_it}));
  EXPECT_TRUE(proved(sync_standbys_of({"b"}), {&at_it}));
}

TEST(SyncProof, ALongerLogOnAnAbandonedTimelineHoldsNoCommit) {
  const NodeRecord b = witness("b", on_second(120));
  const NodeRecord diverged = witness("c", on_first(900));
  EXPECT_TRUE(proved(sync_standbys_of({"b", "c"}), {&b, &diverged}));
  EXPECT_FALSE(proved(sync_standbys_of({"b", "c"}), {&diverged, &b}));
}

TEST(SyncProof, AfterADrainTheFinalPositionIsEnough) {
  ClusterStateWriter writer({}, "a.1");
  writer.begin_promotion({.breadcrumb = {.holder = {.node = "a"}, .epoch = Epoch{1}},
                          .sync_standbys = sync_standbys_of({"b", "c"})},
                         "id");
  writer.begin_serving(on_second(200));
  writer.begin_drain();
  writer.end_drain(on_second(300));
  writer.mark_demoted(std::nullopt, "b", true);
  const ClusterState& state = writer.state();
  const NodeRecord level = witness("b", on_second(300));
  const NodeRecord behind = witness("b", on_second(299));
  EXPECT_TRUE(proved(state.sync_standbys.value(), {&level}));
  EXPECT_FALSE(proved(state.sync_standbys.value(), {&behind}));
}

TEST(SyncProof, ItOutranksMaxLagAndYieldsOnlyToAnOperator) {
  const ClusterState state{
      .last_active = "a", .position = on_second(5000), .sync_standbys = sync_standbys_of({"b", "c"})};
  const NodeRecord b = witness("b", on_second(200));
  const NodeRecord c = witness("c", on_second(150));
  EXPECT_FALSE(Ranking(state, {&b, &c}, {10}, nullptr).objection(b)) << "the rest was never acknowledged";
  EXPECT_EQ(Ranking(state, {&b}, {10'000}, nullptr).objection(b).value().why, Why::unproved);
  EXPECT_EQ(Ranking(state, {&b, &c}, {10}, nullptr).objection(c).value().why, Why::deferring);

  const HandoverRecord request{.to = "b", .allow_data_loss = true};
  EXPECT_FALSE(Ranking(state, {&b}, {10}, &request).missing_proof(b, kPoll));
  EXPECT_TRUE(Ranking(state, {&c}, {10}, &request).missing_proof(c, kPoll));
}

TEST(SyncProof, StandbysThatWerePromotedByHandDoNotWaitForEachOther) {
  const NodeRecord b = witness("b", Position{"3", 210, "2", 200, 3});
  const NodeRecord c = witness("c", Position{"4", 205, "2", 200, 4});
  const ClusterState state{.position = on_second(200), .sync_standbys = sync_standbys_of({"b", "c"})};
  const Ranking ranking(state, {&b, &c}, {10}, nullptr);
  EXPECT_EQ(ranking.objection(b).value().why, Why::unproved);
  EXPECT_EQ(ranking.objection(c).value().why, Why::unproved);
}

TEST(SyncProof, NobodyLeavesTheLockToANodeWhoseDataCannotBeTraced) {
  const NodeRecord a = witness("a", Position{"4", 300, "3", 250, 4});
  const NodeRecord b = witness("b", Position{"4", 300, "3", 250, 4});
  const NodeRecord c = witness("c", on_second(200));
  const ClusterState state{.position = on_second(200), .sync_standbys = sync_standbys_of({"b", "c"})};
  EXPECT_EQ(Ranking(state, {&a, &b, &c}, {10}, nullptr).objection(c).value().why, Why::unproved);
}

TEST(SyncProof, ATimelineBegunByHandBeforeTheFloorProvesNothing) {
  const NodeRecord early = witness("c", Position{"by hand", 120, "1", 90, 2});
  const NodeRecord level = witness("c", Position{"by hand", 120, "1", 100, 2});
  EXPECT_FALSE(proved(sync_standbys_of({}), {&early}));
  EXPECT_FALSE(proved(sync_standbys_of({"c"}), {&early}));
  EXPECT_TRUE(proved(sync_standbys_of({}), {&level}));
  const NodeRecord twice = witness("c", Position{"by hand again", 130, "by hand", 120, 3});
  EXPECT_FALSE(proved(sync_standbys_of({}), {&twice}));
}

TEST(SyncProof, APrimaryWhosePromotionFailedTwiceStillHoldsEveryCommit) {
  const SyncStandbySet second_try{.primary = "a", .generation = 3, .covered = true, .floor = on_second(110)};
  const Position traced_to_the_record{"3", 115, "1", 100, 3};
  const NodeRecord a = witness("a", traced_to_the_record);
  const NodeRecord other = witness("b", traced_to_the_record);
  EXPECT_TRUE(prove_holds_all_commits(second_try, a, {&a}, kPoll).by_standbys);
  EXPECT_FALSE(prove_holds_all_commits(second_try, other, {&other}, kPoll).by_standbys);
}

TEST(SyncProof, APrimaryWhosePromotionForkedEarlyHasNoProofFromItsStandbys) {
  const NodeRecord a = witness("a", Position{"2", 120, "1", 90, 2});
  EXPECT_FALSE(prove_holds_all_commits(sync_standbys_of({}), a, {&a}, kPoll).by_standbys);
}

TEST(SyncProof, ItSurvivesTheTermZnode) {
  const ClusterState state{.cluster_id = "x", .generation = 2, .sync_standbys = sync_standbys_of({"b", "c"})};
  EXPECT_EQ(decode<ClusterState>(encode(state)), state);
}

}  // namespace
}  // namespace tanist::controller
