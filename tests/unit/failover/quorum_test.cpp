#include <gtest/gtest.h>

#include "controller/failover/election/ranking.h"
#include "controller/failover/election/sync_proof.h"
#include "controller/failover/store/cluster_state_writer.h"

namespace tanist::controller {
namespace {

const std::string kPoll = "poll";

// The primary, a, branched timeline 2 from timeline 1 at 100.
Position on_first(std::int64_t offset) { return {.lineage = "1", .offset = offset, .generation = 1}; }
Position on_second(std::int64_t offset) { return {"2", offset, "1", 100, 2}; }

Quorum quorum_of(std::vector<std::string> standbys) {
  return {"a", 2, std::move(standbys), true, on_first(100)};
}

MemberRecord witness(const std::string& name, std::optional<Position> position) {
  return {.identity = {.node = name},
          .priority = 100,
          .willing = true,
          .service = ServiceRole::standby,
          .tells_position = true,
          .position = std::move(position),
          .answered = kPoll};
}

bool proved(const Quorum& quorum, const std::vector<const MemberRecord*>& candidate_first) {
  return prove(quorum, *candidate_first.front(), candidate_first, kPoll).gap.empty();
}

TEST(QuorumProof, TheFreshestIsProvedOnceEveryStandbyHasAnswered) {
  const MemberRecord b = witness("b", on_second(200));
  const MemberRecord c = witness("c", on_second(150));
  EXPECT_TRUE(proved(quorum_of({"b", "c"}), {&b, &c}));
  EXPECT_FALSE(proved(quorum_of({"b", "c"}), {&c, &b}));
  EXPECT_FALSE(proved(quorum_of({"b", "c"}), {&b})) << "c may have confirmed a later commit";
  EXPECT_TRUE(proved(quorum_of({"b"}), {&b}));
}

TEST(QuorumProof, OnlyAStandbysAnswerToThisPollCounts) {
  const MemberRecord b = witness("b", on_second(200));
  MemberRecord stale = witness("c", on_second(150));
  stale.answered = "an earlier one";
  MemberRecord stopped = witness("c", on_second(150));
  stopped.service = ServiceRole::stopped;
  const MemberRecord replaying = witness("c", std::nullopt);
  for (const MemberRecord& c : {stale, stopped, replaying})
    EXPECT_FALSE(proved(quorum_of({"b", "c"}), {&b, &c}));
  EXPECT_EQ(prove(quorum_of({"b", "c"}), b, {&b, &stale}, "").gap, "") << "a forecast takes any position";
}

TEST(QuorumProof, ThePrimaryStandsInForAMissingStandby) {
  const MemberRecord a = witness("a", on_second(200));
  const MemberRecord level = witness("b", on_second(200));
  const MemberRecord behind = witness("b", on_second(199));
  EXPECT_TRUE(proved(quorum_of({"b", "c"}), {&a}));
  EXPECT_TRUE(proved(quorum_of({"b", "c"}), {&level, &a}));
  EXPECT_FALSE(proved(quorum_of({"b", "c"}), {&behind, &a}));
}

TEST(QuorumProof, WhatAnAdoptedPrimaryAcknowledgedMayBeOnNoStandby) {
  Quorum quorum = quorum_of({"b"});
  quorum.covered = false;
  const MemberRecord b = witness("b", on_second(900));
  EXPECT_FALSE(proved(quorum, {&b}));
}

TEST(QuorumProof, CommitsFromBeforeThePromotionAreHeldOnlyAtTheFloor) {
  const MemberRecord short_of_it = witness("b", on_first(99));
  const MemberRecord at_it = witness("b", on_first(100));
  EXPECT_FALSE(proved(quorum_of({"b"}), {&short_of_it}));
  EXPECT_TRUE(proved(quorum_of({"b"}), {&at_it}));
}

TEST(QuorumProof, ALongerLogOnAnAbandonedTimelineHoldsNoCommit) {
  const MemberRecord b = witness("b", on_second(120));
  const MemberRecord diverged = witness("c", on_first(900));
  EXPECT_TRUE(proved(quorum_of({"b", "c"}), {&b, &diverged}));
  EXPECT_FALSE(proved(quorum_of({"b", "c"}), {&diverged, &b}));
}

TEST(QuorumProof, AfterADrainTheFinalPositionIsEnough) {
  TermWriter writer({}, "a.1");
  writer.begin_promotion(
      {.breadcrumb = {.holder = {.node = "a"}, .epoch = Epoch{1}}, .quorum = quorum_of({"b", "c"})}, "id");
  writer.begin_serving(on_second(200));
  writer.begin_drain();
  writer.end_drain(on_second(300));
  writer.mark_demoted(std::nullopt, "b", true);
  const Term& term = writer.term();
  const MemberRecord level = witness("b", on_second(300));
  const MemberRecord behind = witness("b", on_second(299));
  EXPECT_TRUE(proved(term.quorum.value(), {&level}));
  EXPECT_FALSE(proved(term.quorum.value(), {&behind}));
}

TEST(QuorumProof, ItOutranksMaxLagAndYieldsOnlyToAnOperator) {
  const Term term{.last_active = "a", .position = on_second(5000), .quorum = quorum_of({"b", "c"})};
  const MemberRecord b = witness("b", on_second(200));
  const MemberRecord c = witness("c", on_second(150));
  EXPECT_FALSE(Ranking(term, {&b, &c}, {10}, nullptr).objection(b)) << "the rest was never acknowledged";
  EXPECT_EQ(Ranking(term, {&b}, {10'000}, nullptr).objection(b).value().why, Why::unproved);
  EXPECT_EQ(Ranking(term, {&b, &c}, {10}, nullptr).objection(c).value().why, Why::deferring);

  const HandoverRecord wish{.to = "b", .allow_data_loss = true};
  EXPECT_FALSE(Ranking(term, {&b}, {10}, &wish).doubt(b, kPoll));
  EXPECT_TRUE(Ranking(term, {&c}, {10}, &wish).doubt(c, kPoll));
}

TEST(QuorumProof, ItSurvivesTheTermZnode) {
  const Term term{.cluster_id = "x", .generation = 2, .quorum = quorum_of({"b", "c"})};
  EXPECT_EQ(decode<Term>(encode(term)), term);
}

}  // namespace
}  // namespace tanist::controller
