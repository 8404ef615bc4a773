#include "controller/failover/election/ranking.h"

#include <limits>

#include <gtest/gtest.h>

namespace tanist::controller {
namespace {

const RankingRules kRules{.max_lag = 100};

NodeRecord standby(const std::string& name, std::optional<Position> position, int priority = 100) {
  return {.identity = {.node = name},
          .priority = priority,
          .can_promote = true,
          .tells_position = true,
          .position = std::move(position),
          .has_data = true};
}

ClusterState history_at(Position position) {
  return {.last_active = "a", .position = std::move(position), .known_nodes = {"a", "b"}};
}

std::optional<Why> objection(const Ranking& ranking, const NodeRecord& node) {
  const std::optional<Reason> reason = ranking.objection(node);
  return reason ? std::optional(reason->why) : std::nullopt;
}

TEST(SharedOffset, CountsOnlyHistoryThatBothHold) {
  const Position promoted{.lineage = "y", .offset = 150, .parent = "x", .branch = 100};
  EXPECT_EQ(shared_offset({"y", 120}, promoted), 120);
  EXPECT_EQ(shared_offset({"x", 90}, promoted), 90);
  EXPECT_EQ(shared_offset({"x", 900}, promoted), 100) << "the old primary's later writes are not ours";
  EXPECT_EQ(shared_offset({"z", 900, "y", 130}, promoted), 130);
  EXPECT_EQ(shared_offset({"z", 900, "x", 80}, promoted), 80);
  EXPECT_EQ(shared_offset({"z", 900}, promoted), std::nullopt);
  EXPECT_EQ(shared_offset({"z", 900}, {"x", 5}), std::nullopt) << "having no parent is not a kinship";
}

TEST(Traced, KeepsATieThatTheServiceHasForgotten) {
  const Position recorded{"x", 100};
  const Position once{.lineage = "y", .offset = 120, .parent = "x", .branch = 100};
  EXPECT_EQ(traced({"z", 130, "y", 120}, once, recorded), (Position{"z", 130, "x", 100}));
  EXPECT_EQ(traced({"y", 120}, once, recorded), once) << "it restarted";
  EXPECT_EQ(traced({"y", 90}, once, recorded), (Position{"y", 90, "x", 90})) << "with older data";
  EXPECT_EQ(traced({"z", 130}, once, recorded), (Position{"z", 130})) << "other data is no descendant";
  EXPECT_EQ(traced({"z", 130, "y", 120}, once, once), (Position{"z", 130, "y", 120}));
}

TEST(Ranking, AStaleStandbyWaitsForALastActiveOfWhichThereIsNoNote) {
  const ClusterState state = history_at({"x", 1000});
  const NodeRecord restarted = standby("a", std::nullopt);
  const NodeRecord stale = standby("b", Position{"x", 5});
  EXPECT_EQ(objection(Ranking(state, {&restarted, &stale}, kRules, nullptr), stale), Why::too_far_behind);
}

TEST(Ranking, AStandbyThatHasRestartedUnseenWaitsForTheLastActive) {
  ClusterState state = history_at({"x", 1000});
  state.notes = {{.node = "b", .demoted_instance = "first", .held = 1000}};
  NodeRecord node = standby("b", Position{"x", 1000});
  const Ranking ranking(state, {&node}, kRules, nullptr);
  node.instance = "first";
  EXPECT_EQ(objection(ranking, node), std::nullopt);
  node.instance = "second";
  EXPECT_EQ(objection(ranking, node), Why::not_replicating);
  state.closed = true;
  EXPECT_EQ(objection(ranking, node), std::nullopt) << "the active took no write after that position";
}

TEST(Ranking, OfDataWithNoPositionTheLastActivesLeadsUnlessMostOfItIsGone) {
  ClusterState state = history_at({"x", 1000});
  state.notes = {{.node = "a", .held = 1000, .keys = 100}};
  NodeRecord last_active = standby("a", std::nullopt);
  const NodeRecord other = standby("b", std::nullopt);
  const Ranking ranking(state, {&last_active, &other}, kRules, nullptr);
  last_active.keys = 90;
  EXPECT_EQ(objection(ranking, last_active), std::nullopt);
  last_active.keys = 3;
  EXPECT_EQ(objection(ranking, last_active), Why::no_position);
}

TEST(Ranking, NoEmptyNodeLeadsWhileOneHasComeBackWithoutItsLog) {
  ClusterState state = history_at({"x", 1000});
  state.notes = {{.node = "a", .held = 1000, .keys = 10}};
  NodeRecord logging = standby("a", std::nullopt);
  NodeRecord cache = standby("b", std::nullopt);
  logging.has_data = cache.has_data = false;
  const Ranking ranking(state, {&logging, &cache}, kRules, nullptr);
  EXPECT_EQ(objection(ranking, cache), std::nullopt);
  logging.durable = true;
  EXPECT_EQ(objection(ranking, cache), Why::restarted_empty);
}

TEST(Ranking, WritesOfAnUnrecordedPromotionCountOnWhicheverNodeHoldsThem) {
  ClusterState state = history_at({"x", 100});
  state.last = Breadcrumb{.holder = {.node = "a"}};
  const NodeRecord promoted = standby("a", Position{"y", 101, "x", 100});
  const NodeRecord fresh = standby("b", Position{"y", 103, "x", 100}, 1);
  const NodeRecord favoured = standby("c", Position{"y", 102, "x", 100}, 500);
  const NodeRecord by_hand = standby("d", Position{"z", 900, "x", 100}, 500);

  EXPECT_TRUE(Ranking(state, {&fresh, &favoured}, kRules, nullptr).goes_before(fresh, favoured));
  const Ranking all(state, {&promoted, &fresh, &favoured, &by_hand}, kRules, nullptr);
  EXPECT_TRUE(all.goes_before(fresh, promoted));
  EXPECT_TRUE(all.goes_before(promoted, by_hand));
}

TEST(Ranking, AfterAPlannedStopNoLagIsAllowedUntilTheLastActiveIsBack) {
  ClusterState state = history_at({"x", 1000});
  state.planned = true;
  const NodeRecord behind = standby("b", Position{"x", 999});
  const NodeRecord level = standby("c", Position{"x", 1000});
  const NodeRecord back_with_less = standby("a", Position{"x", 950});
  const Ranking while_away(state, {&behind, &level}, kRules, nullptr);
  EXPECT_EQ(objection(while_away, behind), Why::lacks_last_writes);
  EXPECT_EQ(objection(while_away, level), std::nullopt);
  EXPECT_EQ(objection({state, {&back_with_less, &behind}, kRules, nullptr}, behind), std::nullopt);
}

TEST(LagBehind, SurvivesAnyIntegerFromAHook) {
  constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();
  EXPECT_EQ(lag_behind({"", -kLargest}, Position{"", kLargest}), kLargest);
  EXPECT_EQ(lag_behind({"", kLargest}, Position{"", -kLargest}), 0);
}

TEST(Ranking, FresherDataOutranksPriority) {
  const ClusterState state = history_at({"x", 1000});
  const NodeRecord fresh = standby("b", Position{"x", 1000}, 1);
  const NodeRecord favoured = standby("c", Position{"x", 999}, 500);
  const NodeRecord both = standby("d", Position{"x", 1000}, 2);
  const Ranking ranking(state, {&fresh, &favoured, &both}, kRules, nullptr);

  EXPECT_TRUE(ranking.goes_before(fresh, favoured));
  EXPECT_TRUE(ranking.goes_before(both, fresh));
  EXPECT_FALSE(ranking.goes_before(fresh, both));
}

TEST(Ranking, ANodePastMaxLagNeedsAnOverrideThatNamesIt) {
  const ClusterState state = history_at({"x", 1000});
  const NodeRecord near = standby("b", Position{"x", 900});
  const NodeRecord far = standby("c", Position{"x", 899});
  const HandoverRecord plain{.to = "c"};
  const HandoverRecord for_another{.to = "b", .allow_data_loss = true};
  const HandoverRecord for_it{.to = "c", .allow_data_loss = true};

  EXPECT_EQ(objection({state, {&near, &far}, kRules, nullptr}, near), std::nullopt);
  EXPECT_EQ(objection({state, {&near, &far}, kRules, &plain}, far), Why::too_far_behind);
  EXPECT_EQ(objection({state, {&near, &far}, kRules, &for_another}, far), Why::too_far_behind);
  EXPECT_EQ(objection({state, {&near, &far}, kRules, &for_it}, far), std::nullopt);
}

TEST(Ranking, PriorityZeroHoldsEvenAgainstAnOverride) {
  const ClusterState state = history_at({"x", 1000});
  const NodeRecord never = standby("b", Position{"x", 1000}, 0);
  const HandoverRecord request{.to = "b", .allow_data_loss = true};

  EXPECT_EQ(objection({state, {&never}, kRules, &request}, never), Why::never_promoted);
}

TEST(Ranking, WhenNoServiceKnowsItsLineageOnlyTheLastActiveResumes) {
  const ClusterState state = history_at({"x", 1000});
  const NodeRecord last = standby("a", std::nullopt);
  const NodeRecord other = standby("b", std::nullopt);

  EXPECT_EQ(objection({state, {&last, &other}, kRules, nullptr}, last), std::nullopt);
  EXPECT_EQ(objection({state, {&last, &other}, kRules, nullptr}, other), Why::no_position);
  EXPECT_EQ(objection({state, {&last}, kRules, nullptr}, last), Why::no_position) << "b may know better";
}

TEST(Ranking, AnActiveThatCameBackEmptyLeadsOnlyIfAllDid) {
  const ClusterState state = history_at({"x", 1000});
  NodeRecord last = standby("a", Position{"fresh", 0});
  last.has_data = false;
  NodeRecord other = standby("b", std::nullopt);

  EXPECT_EQ(objection({state, {&last, &other}, kRules, nullptr}, last), Why::unrelated_data);
  other.has_data = false;
  EXPECT_EQ(objection({state, {&last, &other}, kRules, nullptr}, last), std::nullopt);
}

// a was the active at offset 1000, and b and c were keeping up.
class AfterALoss : public testing::Test {
 protected:
  // Absent if the first may be promoted, and otherwise the node that it waits for.
  std::optional<std::string> awaited_by(const std::vector<const NodeRecord*>& nodes) {
    const std::optional<Reason> reason = Ranking(state, nodes, rules, nullptr).objection(*nodes.front());
    return reason ? std::optional(reason->awaited) : std::nullopt;
  }

  NodeRecord from_aof(const std::string& name) {
    std::ranges::find(state.notes, name, &NodeNote::node)->durable = true;
    NodeRecord node = standby(name, std::nullopt);
    node.durable = true;
    return node;
  }

  RankingRules rules = kRules;
  ClusterState state{
      .last = Breadcrumb{.holder = {.node = "a"}},
      .last_active = "a",
      .position = Position{"x", 1000},
      .known_nodes = {"a", "b", "c"},
      .notes = {{.node = "a", .held = 1000}, {.node = "b", .held = 990}, {.node = "c", .held = 980}}};
};

TEST_F(AfterALoss, AStandbyThatHadStoppedKeepingUpWaitsHoweverLittleItLacks) {
  const NodeRecord b = standby("b", Position{"x", 999});
  EXPECT_EQ(awaited_by({&b}), std::nullopt);
  state.notes[1].lagging = true;
  EXPECT_EQ(objection({state, {&b}, rules, nullptr}, b), Why::not_replicating);
  EXPECT_EQ(awaited_by({&b}), "a");
  const NodeRecord level = standby("b", Position{"x", 1000});
  EXPECT_EQ(awaited_by({&level}), std::nullopt);
}

TEST_F(AfterALoss, SoDoesOneThatHasLostDataSinceOrThatTheActiveNeverSaw) {
  const NodeRecord older = standby("b", Position{"x", 989});
  const NodeRecord unseen = standby("d", Position{"x", 999});
  EXPECT_EQ(awaited_by({&older}), "a");
  EXPECT_EQ(awaited_by({&unseen}), "a");
}

TEST_F(AfterALoss, AStaleStandbyWaitsForALastActiveWithMoreKeysOnAnUnknownLineage) {
  NodeRecord a = standby("a", Position{"begun by hand", 2000});
  NodeRecord b = standby("b", Position{"x", 5});
  const NodeRecord c = standby("c", Position{"x", 5});
  state.notes[0].keys = a.keys = 100;
  b.keys = 1;
  EXPECT_EQ(awaited_by({&b, &a, &c}), "a");
  a.keys = 2;
  EXPECT_EQ(awaited_by({&b, &a, &c}), std::nullopt) << "it has lost its data, and then taken a few writes";
}

TEST_F(AfterALoss, OfTwoAofsThatWereLevelTheOneWithMoreKeysLeads) {
  state.notes[2].held = state.notes[1].held;
  const NodeRecord b = from_aof("b");
  NodeRecord c = from_aof("c");
  c.keys = b.keys + 1;
  EXPECT_TRUE(Ranking(state, {&b, &c}, rules, nullptr).goes_before(c, b));
}

TEST_F(AfterALoss, AReplicaThatCopiedAStrangerDoesNotLeadByItself) {
  NodeRecord a = standby("a", std::nullopt);
  a.has_data = false;
  NodeRecord b = standby("b", Position{"another cluster's", 5000});
  b.instance = state.notes[1].demoted_instance = "first";
  state.known_nodes = {"a", "b"};
  EXPECT_EQ(objection({state, {&a, &b}, rules, nullptr}, b), Why::unrelated_data);
  b.instance = "second";
  EXPECT_EQ(objection({state, {&a, &b}, rules, nullptr}, b), std::nullopt) << "it may have its own snapshot";
}

TEST_F(AfterALoss, TheBestSnapshotLeadsOnceEveryNodeIsBack) {
  state.ancestors = {{"w", 400}};
  const NodeRecord a = standby("a", Position{"w", 300});
  const NodeRecord b = standby("b", Position{"w", 350});
  NodeRecord c = standby("c", Position{"w", 100});
  EXPECT_EQ(awaited_by({&b, &a}), "c");
  EXPECT_EQ(awaited_by({&b, &a, &c}), std::nullopt);
  EXPECT_EQ(awaited_by({&a, &b, &c}), "b");
  c.position.reset();
  c.has_data.reset();
  EXPECT_EQ(awaited_by({&b, &a, &c}), "c") << "it is still loading";
}

TEST_F(AfterALoss, NobodyWaitsForANodeThatIsKnownToHoldNoMore) {
  const NodeRecord a = standby("a", Position{"x", 300});
  const NodeRecord b = standby("b", Position{"x", 200});
  state.notes[2].ceiling = 301;
  EXPECT_EQ(awaited_by({&a, &b}), "c");
  state.notes[2].ceiling = 300;
  EXPECT_EQ(awaited_by({&a, &b}), std::nullopt);
}

TEST_F(AfterALoss, TheLastActiveResumesFromItsAofWithNoWait) {
  const NodeRecord a = from_aof("a");
  const NodeRecord b = from_aof("b");
  EXPECT_EQ(awaited_by({&a}), std::nullopt);
  EXPECT_EQ(awaited_by({&a, &b}), std::nullopt);
  EXPECT_EQ(awaited_by({&b, &a}), "a");
  state.last->holder.node = "c";
  EXPECT_EQ(awaited_by({&a, &b}), "c") << "it may have taken writes that the term never heard of";
}

TEST_F(AfterALoss, AProvedPositionGoesBeforeAnAofUnlessPaused) {
  const NodeRecord a = from_aof("a");
  const NodeRecord b = standby("b", Position{"x", 995});
  EXPECT_EQ(awaited_by({&a, &b}), "b");
  rules.paused = true;
  EXPECT_EQ(awaited_by({&a, &b}), std::nullopt);
}

TEST_F(AfterALoss, WithTheLastActiveEmptyTheAofThatWasFreshestLeads) {
  NodeRecord a = standby("a", std::nullopt);
  a.has_data = false;
  const NodeRecord b = from_aof("b");
  const NodeRecord c = from_aof("c");
  EXPECT_EQ(awaited_by({&b, &a, &c}), std::nullopt);
  EXPECT_EQ(awaited_by({&c, &a, &b}), "b");
  EXPECT_EQ(Ranking(state, {&a, &b, &c}, rules, nullptr).objection(a).value().subject, "")
      << "no override is offered";
}

}  // namespace
}  // namespace tanist::controller
