#include "healthcheck/monitor.h"

#include <gtest/gtest.h>

#include "healthcheck/counter.h"
#include "tests/unit/api/sockets.h"

namespace tanist::healthcheck {
namespace {

// One letter for each round: + passed, r refused, b busy, - failed, ? not responding, ! could not run, X
// known dead. The result has the first letter of the state after each.
std::string states_after(std::string_view rounds) {
  Counter counter(2, 3);
  std::string states;
  for (const char round : rounds) {
    round == 'X' ? counter.record_death()
                 : counter.record(static_cast<Outcome>(std::string_view("+rb-?!").find(round)));
    states += to_text(counter.state()).front();
  }
  return states;
}

TEST(Counter, OnePassEndsInitializing) { EXPECT_EQ(states_after("--+"), "iih"); }
TEST(Counter, FailuresEndInitializingAtFall) { EXPECT_EQ(states_after("???++"), "iinnh"); }
TEST(Counter, APassForgivesEarlierFailures) { EXPECT_EQ(states_after("+--+--+---"), "hhhhhhhhhu"); }
TEST(Counter, FailuresOfAllKindsAddUpAndTheLatestNamesTheState) {
  EXPECT_EQ(states_after("+-?!-?"), "hhhmun");
}
TEST(Counter, AnAnswerThatProvesLifeIsNoFailure) {
  EXPECT_EQ(states_after("+bbb++"), "hhhddh");
  EXPECT_EQ(states_after("+??b??r???"), "hhhddddddn");
  EXPECT_EQ(states_after("+???b"), "hhhnd");
}
TEST(Counter, RisingNeedsPassesInARow) { EXPECT_EQ(states_after("---+-++--"), "iiuuuuhhh"); }
TEST(Counter, DeathCountsAtOnceAndForfeitsPasses) { EXPECT_EQ(states_after("+X+X++"), "hnnnnh"); }

class HandProbe : public Probe {
 public:
  [[nodiscard]] std::string name() const override { return "hand"; }
  void start(Done done) override { pending = std::move(done); }
  void cancel() override {
    pending = nullptr;
    ++cancelled;
  }

  Done pending;
  int cancelled = 0;
};

class MonitorTest : public testing::Test {
 protected:
  void start(const std::vector<std::shared_ptr<Probe>>& probes) {
    monitor.emplace(loop, settings, probes, Variables{}, [this](State state, const std::string& why) {
      changes.push_back(std::string(to_text(state)) + ": " + why);
    });
  }

  void answer(HandProbe& which, Outcome outcome) {
    ASSERT_TRUE(test::run_until(loop, [&] { return which.pending != nullptr; }));
    std::exchange(which.pending, nullptr)({outcome, "as told"});
  }

  std::string change(std::size_t index) {
    return test::run_until(loop, [&] { return changes.size() > index; }) ? changes[index] : "none";
  }

  asio::io_context loop;
  Settings settings{.interval = 1ms, .timeout = 1h, .rise = 2, .fall = 2};
  std::shared_ptr<HandProbe> probe = std::make_shared<HandProbe>();
  std::vector<std::string> changes;
  std::optional<Monitor> monitor;
};

TEST_F(MonitorTest, WithNoProbesTheServiceIsHealthy) {
  start({});
  EXPECT_EQ(change(0), "healthy: all checks pass");
}

TEST_F(MonitorTest, EveryProbeMustPass) {
  const auto other = std::make_shared<HandProbe>();
  start({probe, other});
  for (int round = 0; round < 2; ++round) {
    answer(*other, Outcome::failed);
    answer(*probe, Outcome::passed);
  }
  EXPECT_EQ(change(0), "unhealthy: hand: as told");
}

TEST_F(MonitorTest, CancelsAProbeThatOutlastsTheTimeout) {
  settings.timeout = 5ms;
  start({probe});
  EXPECT_EQ(change(0), "not_responding: hand: no answer within 5ms");
  EXPECT_GE(probe->cancelled, 2);
}

TEST_F(MonitorTest, AReloadKeepsTheStateAndTheCount) {
  start({probe});
  answer(*probe, Outcome::passed);
  answer(*probe, Outcome::failed);
  const auto replacement = std::make_shared<HandProbe>();
  monitor->reconfigure(settings, {replacement});
  EXPECT_EQ(monitor->state(), State::healthy);
  answer(*replacement, Outcome::failed);
  EXPECT_EQ(change(1), "unhealthy: hand: as told");
}

TEST_F(MonitorTest, ADeathDropsTheRoundUnderWayAndProbingGoesOn) {
  start({probe});
  answer(*probe, Outcome::passed);
  ASSERT_TRUE(test::run_until(loop, [&] { return probe->pending != nullptr; }));
  monitor->report_dead("it exited");
  EXPECT_EQ(probe->cancelled, 1);
  EXPECT_EQ(change(1), "not_responding: it exited");
  answer(*probe, Outcome::passed);
  EXPECT_EQ(monitor->state(), State::not_responding);
  answer(*probe, Outcome::passed);
  EXPECT_EQ(change(2), "healthy: all checks pass");
}

TEST_F(MonitorTest, NothingArrivesAfterDestruction) {
  start({probe});
  monitor->report_dead("it exited");
  monitor.reset();
  loop.run();
  EXPECT_TRUE(changes.empty());
  EXPECT_FALSE(probe->pending);
}

}  // namespace
}  // namespace tanist::healthcheck
