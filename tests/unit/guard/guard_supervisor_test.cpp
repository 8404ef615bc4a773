#include "controller/guard/logic/guard_supervisor.h"

#include <gtest/gtest.h>

#include "controller/guard/process/encoding.h"
#include "controller/presets/redis/settings.h"
#include "support/overloaded.h"

namespace tanist::controller {
namespace {

// Each method is one event, and returns the effects as words.
class Supervision : public ::testing::Test {
 protected:
  Supervision() { EXPECT_EQ(step(supervisor_event::Tick{}), "launch settings ping"); }

  std::string step(const SupervisorEvent& event) {
    static const std::vector<std::string> messages{"settings", "ping", "request", "handoff", "heard"};
    effects = supervisor.step(now, event);
    std::string words;
    for (const SupervisorEffect& effect : effects) {
      if (!words.empty()) words += ' ';
      words += std::visit<std::string>(Overloaded{[](supervisor_effect::Launch) { return "launch"; },
                                                  [](const supervisor_effect::Dismiss&) { return "dismiss"; },
                                                  [](const ToGuard& told) { return messages[told.index()]; },
                                                  [](const GuardReport&) { return "report"; }},
                                       effect);
    }
    return words;
  }

  std::string tick() {
    now = std::max(now, supervisor.wake_at());
    return step(supervisor_event::Tick{});
  }

  std::string arm(Duration lease) {
    return step(Arm{Epoch{1}, now + lease * 6 / 10, now + lease * 85 / 100, now + lease, lease});
  }

  void lose_guard() {
    EXPECT_EQ(step(supervisor_event::GuardLost{"died"}), "dismiss");
    step(supervisor_event::Dismissed{});
  }

  config::Settings settings{.coordination = {.session_timeout = 20s},
                            .preset = redis::Settings{.address = {"127.0.0.1", 6379}, .password = "old"}};
  GuardSupervisor supervisor{settings};
  Instant now = Instant() + 1h;
  std::vector<SupervisorEffect> effects;
};

TEST_F(Supervision, SilenceIsMeasuredAgainstTheGrantedLease) {
  step(FromGuard(GuardPing{}));
  arm(2s);
  EXPECT_EQ(tick(), "ping");
  const Instant pinged_at = now;
  for (int beat = 1; beat < 4; ++beat) EXPECT_EQ(tick(), "");
  EXPECT_EQ(tick(), "dismiss");
  EXPECT_EQ(now - pinged_at, 400ms);
  EXPECT_EQ(std::get<supervisor_effect::Dismiss>(effects[0]).timeout, 200ms);
}

TEST_F(Supervision, AStallOfTheSidecarIsNotHeldAgainstTheGuard) {
  step(FromGuard(GuardPing{}));
  arm(2s);
  tick();
  now += 1min;
  EXPECT_EQ(tick(), "");
}

TEST_F(Supervision, AReplacementGetsTheHandoffTheGrantAndOnlyTheNewerRequests) {
  arm(2s);
  step(FromGuard(Handoff{"17:4", true}));
  step(RunAction{1, Action::promote});
  step(supervisor_event::GuardLost{"died"});
  EXPECT_EQ(step(RunAction{2, Action::demote}), "");
  EXPECT_EQ(step(supervisor_event::Dismissed{}), "report");
  EXPECT_EQ(std::get<ActionFinished>(std::get<GuardReport>(effects[0])).id, 1);

  ASSERT_EQ(tick(), "launch settings handoff request request ping");
  EXPECT_EQ(std::get<Handoff>(std::get<ToGuard>(effects[2])), (Handoff{"17:4", true}));
  EXPECT_EQ(std::get<RunAction>(std::get<GuardRequest>(std::get<ToGuard>(effects[4]))).id, 2);
}

TEST_F(Supervision, ALapsedGrantIsReplayedAsLapsedAndAnEndedOneNotAtAll) {
  arm(2s);
  step(FromGuard(LeaseLapsed{Epoch{1}}));
  EXPECT_EQ(arm(4s), "");
  lose_guard();
  ASSERT_EQ(tick(), "launch settings request ping");
  EXPECT_LE(std::get<Arm>(std::get<GuardRequest>(std::get<ToGuard>(effects[2]))).demote_at, now);

  step(FromGuard(GrantEnded{Epoch{1}}));
  lose_guard();
  EXPECT_EQ(tick(), "launch settings ping");
}

TEST_F(Supervision, RestartsSlowDownButNotPastTheLease) {
  for (int death = 0; death < 10; ++death) {
    lose_guard();
    EXPECT_EQ(supervisor.wake_at() - now, death * 100ms);
    tick();
  }
  arm(1s);
  lose_guard();
  EXPECT_EQ(supervisor.wake_at() - now, 600ms);
}

TEST_F(Supervision, AKillIsAcknowledgedOnceItIsReported) {
  EXPECT_EQ(step(FromGuard(Killed{})), "report heard");
}

TEST_F(Supervision, AReloadCarriesSecretsAndLimitsButNotTheServicesPlace) {
  settings.preset = redis::Settings{.address = {"127.0.0.1", 7000}, .user = "ha", .password = "new"};
  settings.hooks.timeout = 3s;
  settings.failover.handover_timeout = 4s;
  settings.failover.max_saved_bytes = 5;
  ASSERT_EQ(step(guard_settings(settings)), "settings");

  const ToGuard received = decode_to_guard(encode(std::get<ToGuard>(effects[0]))).value();
  const ServiceSettings& service = std::get<GuardSettings>(received).service;
  EXPECT_EQ(service.hooks.timeout, 3s);
  EXPECT_EQ(service.handover_timeout, 4s);
  EXPECT_EQ(service.max_saved_bytes, 5);
  const auto& redis = service.preset.value().as<redis::Settings>();
  EXPECT_EQ(redis.user, "ha");
  EXPECT_EQ(redis.password, "new");
  EXPECT_EQ(redis.address.port, 6379);
}

}  // namespace
}  // namespace tanist::controller
