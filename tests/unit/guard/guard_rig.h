#pragma once

#include <string>
#include <vector>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "controller/guard/logic/guard_logic.h"
#include "support/overloaded.h"

namespace tanist::controller {

using enum ServiceRole;

inline std::string word_for(const GuardReport& report) {
  if (const auto* done = std::get_if<ActionFinished>(&report)) {
    return fmt::format("{}:{}", done->ok ? "ok" : "failed", done->id);
  }
  if (const auto* killed = std::get_if<Killed>(&report)) {
    return killed->warrant == KillWarrant::lease_lapsing ? "killed-for-lease" : "killed-for-successor";
  }
  return std::holds_alternative<LeaseLapsed>(report) ? "lapsed" : "observed";
}

inline std::string word_for(const GuardEffect& effect) {
  using namespace guard_effect;
  static const std::vector<std::string> tasks{"promote", "drain", "demote", "follow", "detach"};
  return std::visit<std::string>(
      Overloaded{[](StartLook) { return "look"; }, [](CancelLook) { return "cancel-look"; },
                 [](const StartTask& start) { return tasks[static_cast<int>(start.task.kind)]; },
                 [](CancelTask) { return "cancel"; }, [](StartKill) { return "kill"; },
                 [](const Armed& armed) { return armed.marker.grace == 0s ? "" : "armed"; },
                 [](Disarmed) { return "disarmed"; }, [](const Note&) { return ""; },
                 [](const Handoff&) { return ""; }, [](const KeepKill&) { return "keep-kill"; },
                 [](ForgetKills) { return "forget-kills"; },
                 [](Exit exit) { return exit.safe ? "exit" : "give-up"; },
                 [](const GuardReport& report) { return word_for(report); }},
      effect);
}

// Each method is one event, and returns the effects as words. Routine looks are too rare to get in the way.
class Guard : public ::testing::Test {
 protected:
  void boot(bool has_kill_hook) {
    logic = GuardLogic({1h, has_kill_hook});
    EXPECT_EQ(step(guard_event::Started{}), "look");
    EXPECT_EQ(see(standby), "observed");
  }

  void boot_armed(bool has_kill_hook) {
    boot(has_kill_hook);
    EXPECT_EQ(arm(1), "armed");
  }

  // Its promotion was request 1.
  void boot_active(bool has_kill_hook) {
    boot_armed(has_kill_hook);
    ask(Action::promote);
    task(true);
    EXPECT_EQ(see(active), "ok:1");
  }

  std::string step(const GuardEvent& event) {
    const GuardDecision decision = logic.step(now, event);
    wake_at = decision.wake_at;
    effects = decision.effects;
    std::string words;
    for (const GuardEffect& effect : decision.effects) {
      const std::string word = word_for(effect);
      words += (words.empty() || word.empty() ? "" : " ") + word;
    }
    return words;
  }

  std::string wait(Duration duration) {
    const Instant until = now + duration;
    std::string words;
    while (wake_at <= until) {
      now = wake_at;
      words += step(guard_event::Tick{});
    }
    now = until;
    return words;
  }

  std::string arm(int epoch) { return step(Arm{Epoch{epoch}, now + 600ms, now + 850ms}); }
  std::string ask(Action action, int epoch = 1) {
    return step(RunAction{++id, action, Epoch{epoch}, Upstream{}});
  }
  std::string task(bool ok) { return step(guard_event::TaskEnded{{.ok = ok}}); }
  std::string refused() { return step(guard_event::TaskEnded{{.refused = true}}); }
  std::string killed(bool ok) { return step(guard_event::KillEnded{{.ok = ok}}); }
  std::string see(ServiceRole role) { return step(LookResult{{.role = role}}); }
  std::string glimpse(ServiceRole role) {
    return step(LookResult{.observation = {.role = role}, .partial = true});
  }
  std::string look_fails() { return step(LookResult{.failure = "the role hook exited with status 1"}); }

  GuardLogic logic{{}};
  Instant now = Instant() + 1h;
  Instant wake_at = kNever;
  std::uint64_t id = 0;
  std::vector<GuardEffect> effects;  // Of the latest event.
};

}  // namespace tanist::controller
