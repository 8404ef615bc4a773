#include "controller/failover/store/paths.h"
#include "tests/simulation/cluster/story.h"

namespace tanist::simulation {
namespace {

class ClusterHistory : public Story {
 protected:
  ClusterHistory() { plan.placement = ClusterPlan::Placement::apart; }

  std::vector<controller::HistoryEntry> told_by(const Node& node) {
    cluster->run_for(kLease / 2);
    return *node.status().history;
  }
};
INSTANTIATE_TEST_SUITE_P(, ClusterHistory, story_seeds());

TEST_P(ClusterHistory, ThePhasesOfAFailoverAddUpToItsLength) {
  start();
  a().lose_power();
  const Duration outage = time_until([&] { return cluster->active() != nullptr; });
  const controller::HistoryEntry entry = told_by(c()).at(1);
  EXPECT_EQ(entry.kind, "failover");
  EXPECT_EQ(entry.from, "a");
  EXPECT_EQ(entry.to, cluster->active()->name());
  EXPECT_EQ(entry.fencer, "lease");
  Duration total{};
  for (const controller::TimedPhase& phase : entry.phases) total += phase.spent;
  EXPECT_GT(total, outage - kLease / 20);
  EXPECT_LT(total, outage + kLease / 7);  // It begins at the last renewal.
}

TEST_P(ClusterHistory, AWriteWhoseReplyIsLostIsMadeOnce) {
  start();
  int writes = 0;
  b().machine.mishaps = [&, path = controller::Paths("orders").history](const wire::Request& request) {
    const auto* write = std::get_if<wire::SetData>(&request);
    if (write == nullptr || write->path != path || ++writes > 2) return Mishap::none;
    return writes == 1 ? Mishap::request_lost : Mishap::reply_lost;
  };
  ASSERT_TRUE(hand_over(a(), {"b"}).done);
  cluster->run_for(kLease);
  EXPECT_GE(writes, 2);
  const auto entries = told_by(c());
  ASSERT_EQ(entries.size(), 2U);
  EXPECT_EQ(entries.back().kind, "handover");
  b().machine.mishaps = nullptr;
}

TEST_P(ClusterHistory, OnlyTheLatestEntriesAreKept) {
  start();
  for (std::size_t turn = 0; turn < controller::kLongestHistory + 2; ++turn) {
    ASSERT_TRUE(await_outcome(b(), b().ask_for_pause(turn % 2 == 0)).done);
    cluster->run_for(kLease / 20);
  }
  const auto entries = told_by(a());
  ASSERT_EQ(entries.size(), controller::kLongestHistory);
  EXPECT_EQ(entries.front().kind, "pause");
  EXPECT_EQ(entries.back().kind, "resume");
}

}  // namespace
}  // namespace tanist::simulation
