#include "support/random.h"
#include "tests/unit/guard/guard_rig.h"

namespace tanist::controller {
namespace {

TEST_F(Guard, PromotesOnlyUnderAGrantForThatEpochAndChecksTheRole) {
  boot(false);
  EXPECT_EQ(ask(Action::promote), "look");
  EXPECT_EQ(see(standby), "failed:1");
  arm(1);
  EXPECT_EQ(ask(Action::promote, 2), "look");
  EXPECT_EQ(see(standby), "failed:2");
  EXPECT_EQ(ask(Action::promote), "promote");
  EXPECT_EQ(task(true), "look");
  EXPECT_EQ(see(standby), "failed:3");
  EXPECT_EQ(ask(Action::promote), "promote");
  task(true);
  EXPECT_EQ(see(active), "ok:4");
}

TEST_F(Guard, ALapseCutsAPromotionShortAndNoLateGrantRevivesIt) {
  boot_armed(false);
  ask(Action::promote);
  EXPECT_EQ(wait(599ms), "");
  EXPECT_EQ(wait(1ms), "lapsed cancel");
  EXPECT_EQ(arm(1), "");
  EXPECT_EQ(task(false), "demote");
  EXPECT_EQ(ask(Action::demote), "");
  EXPECT_EQ(task(true), "look");
  EXPECT_EQ(see(standby), "disarmed failed:1 ok:2");
  EXPECT_EQ(arm(1), "");
  EXPECT_EQ(arm(2), "armed");
}

TEST_F(Guard, AHungDemoteHasTimeOnlyWhileGrantsKeepComing) {
  boot_active(true);
  EXPECT_EQ(ask(Action::demote), "demote");
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(wait(400ms), "");
    arm(1);
  }
  EXPECT_EQ(wait(849ms), "lapsed");
  EXPECT_EQ(wait(1ms), "cancel kill");
  EXPECT_EQ(killed(true), "killed-for-lease");
  EXPECT_EQ(task(false), "look");
  EXPECT_EQ(see(unknown), "disarmed ok:2");
}

TEST_F(Guard, TheKillDoesNotWaitForAPromotionThatWillNotDie) {
  boot_armed(true);
  ask(Action::promote);
  EXPECT_EQ(wait(600ms), "lapsed cancel");
  EXPECT_EQ(wait(250ms), "kill");
  killed(true);
  EXPECT_EQ(task(false), "demote");
  step(guard_event::TaskEnded{{.ok = true, .promotion_at_large = true}});
  EXPECT_EQ(see(stopped), "failed:1 observed");
  EXPECT_TRUE(logic.armed());
}

TEST_F(Guard, AfterAnArmedGuardItKillsWithinThatGuardsGrace) {
  logic = GuardLogic({1h, true});
  step(guard_event::SidecarGone{.cleanup = true});
  EXPECT_EQ(step(guard_event::Started{GuardMarker{Epoch{3}, 250ms}}), "demote");
  EXPECT_EQ(wait(249ms), "");
  EXPECT_EQ(wait(1ms), "cancel kill");
}

TEST_F(Guard, ALapseLeavesTheNextGuardNoGrace) {
  boot(true);
  const auto marker_after = [&](const GuardEvent& event) {
    return std::get<guard_effect::Armed>(logic.step(now, event).effects.at(0)).marker;
  };
  EXPECT_EQ(marker_after(Arm{Epoch{1}, now + 600ms, now + 850ms}).grace, 250ms);
  now += 600ms;
  EXPECT_EQ(marker_after(guard_event::Tick{}).grace, 0ms);
}

TEST_F(Guard, StaysArmedAndBacksOffUntilADemotionIsConfirmed) {
  boot_armed(false);
  ask(Action::demote);
  task(false);
  EXPECT_EQ(see(unknown), "failed:1");
  EXPECT_EQ(wait(100ms), "demote");
  task(true);
  EXPECT_EQ(see(active), "observed");
  EXPECT_EQ(ask(Action::promote), "look");
  EXPECT_EQ(see(active), "failed:2");
  EXPECT_EQ(wait(199ms), "");
  EXPECT_EQ(wait(1ms), "demote");
  task(true);
  EXPECT_EQ(see(unknown), "disarmed observed");
}

TEST_F(Guard, WithoutItsSidecarItTriesABoundedNumberOfTimes) {
  boot_armed(false);
  EXPECT_EQ(step(guard_event::SidecarGone{}), "lapsed demote");
  for (int attempt = 1; attempt < kMaxAttemptsAlone; ++attempt) {
    task(false);
    EXPECT_EQ(see(active), "observed");
    EXPECT_EQ(wait(10s), "demote");
  }
  task(false);
  EXPECT_EQ(see(active), "observed give-up");
}

TEST_F(Guard, ADrainThatDemotedIsNotRepeatedUnlessTheRoleCameBack) {
  boot(true);
  for (const int epoch : {1, 2}) {
    arm(epoch);
    ask(Action::drain, epoch);
    step(guard_event::TaskEnded{{.ok = true, .demoted = true}});
    see(standby);
    EXPECT_TRUE(logic.armed());
    EXPECT_EQ(ask(Action::demote, epoch), "look");
    EXPECT_EQ(see(epoch == 1 ? standby : active), epoch == 1 ? "disarmed ok:2" : "demote");
  }
}

TEST_F(Guard, ANewGrantNeitherPutsOffNorEndsWithTheOldOnesDemotion) {
  boot_active(true);
  EXPECT_EQ(wait(600ms), "lapsed demote");
  EXPECT_EQ(arm(2), "armed");
  EXPECT_EQ(ask(Action::promote, 2), "");
  EXPECT_EQ(wait(250ms), "cancel kill");
  task(false);
  killed(true);
  EXPECT_EQ(see(stopped), "observed promote");
  EXPECT_TRUE(logic.armed());
}

TEST_F(Guard, AHungLookIsReportedAsUnknownAndDelaysNoAction) {
  boot(false);
  EXPECT_EQ(step(guard_event::ServiceChanged{}), "look");
  EXPECT_EQ(wait(1s), "observed");
  EXPECT_EQ(ask(Action::observe), "cancel-look look");
  EXPECT_EQ(ask(Action::follow), "cancel-look follow");
  task(true);
  EXPECT_EQ(see(standby), "ok:2 ok:1");
}

TEST_F(Guard, ALookThatIsAsSlowAsUsualIsNotReportedAsUnknown) {
  boot(false);
  step(guard_event::ServiceChanged{});
  step(LookResult{{.role = standby, .hook_times = {.look = 4s}}});
  EXPECT_EQ(step(guard_event::ServiceChanged{}), "look");
  EXPECT_EQ(wait(6999ms), "");
  EXPECT_EQ(wait(1ms), "observed");
  EXPECT_EQ(std::get<Observed>(std::get<GuardReport>(effects.at(0))).observation,
            (Observation{.hook_times = {.look = 4s}}));
  EXPECT_EQ(ask(Action::follow), "cancel-look follow");
}

TEST_F(Guard, TheNextActionWaitsForASlowLookOnlyAfterAPromotionOrADrain) {
  for (const Action action : {Action::promote, Action::drain, Action::detach}) {
    id = 0;
    boot(false);
    step(guard_event::ServiceChanged{});
    step(LookResult{{.role = standby, .hook_times = {.look = 4s}}});
    step(Arm{Epoch{1}, now + 1min, now + 2min});
    ask(action);
    EXPECT_EQ(task(true), "look");
    EXPECT_EQ(ask(Action::follow), "");
    EXPECT_EQ(wait(action == Action::detach ? 999ms : 6999ms), "");
    EXPECT_EQ(wait(1ms),
              action == Action::promote ? "cancel-look failed:1 follow" : "cancel-look ok:1 follow");
  }
}

TEST_F(Guard, AGrantIsEnforcedWithoutTheDisk) {
  EXPECT_EQ(step(guard_event::TookOver{{"17:4"}, true}), "");
  EXPECT_EQ(arm(1), "armed look");
  EXPECT_EQ(wait(600ms), "lapsed cancel-look demote");
  EXPECT_EQ(wait(250ms), "cancel kill");
  killed(true);
  task(false);
  EXPECT_EQ(see(stopped), "disarmed observed");

  EXPECT_FALSE(logic.wants_process("9:2"));
  EXPECT_EQ(step(guard_event::Started{GuardMarker{Epoch{1}, 250ms, "9:2"}}), "");
  EXPECT_EQ(step(guard_event::SidecarGone{}), "keep-kill exit");
}

TEST_F(Guard, ItsReplacementLearnsOfAPromotionBeforeThatBegins) {
  boot_armed(false);
  ask(Action::promote);
  EXPECT_EQ(std::get<Handoff>(effects.at(0)), (Handoff{"", true}));
  task(true);
  EXPECT_EQ(std::get<Handoff>(effects.at(0)), Handoff{});
  step(LookResult{.observation = {.role = active}, .process = "17:4"});
  EXPECT_EQ(std::get<Handoff>(effects.back()), Handoff{"17:4"});
}

TEST_F(Guard, OneThatIsOrphanedBeforeItHasTheLockLeavesTheMarkerToOthers) {
  EXPECT_EQ(step(guard_event::SidecarGone{}), "exit");
  EXPECT_EQ(step(guard_event::Started{GuardMarker{Epoch{3}, 250ms}}), "");
}

TEST_F(Guard, WaitsForItsPredecessorAndFinishesWhatThatLeft) {
  EXPECT_EQ(step(guard_event::SidecarGone{.cleanup = true}), "");
  EXPECT_EQ(step(guard_event::Started{GuardMarker{Epoch{3}, 250ms}}), "demote");
  task(true);
  EXPECT_EQ(see(standby), "disarmed observed exit");
}

// GuardLogic asserts that tasks and looks do not overlap. Here every request must get exactly one answer too.
TEST_F(Guard, AnswersEveryRequestOnceWhateverHappens) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    logic = GuardLogic({300ms, seed % 2 == 0});
    std::vector<int> answers;
    bool looking = false;
    bool working = false;
    bool killing = false;
    const auto feed = [&](const GuardEvent& event) {
      for (const GuardEffect& effect : logic.step(now, event).effects) {
        const std::string word = word_for(effect);
        if (word.starts_with("ok:") || word.starts_with("failed:"))
          ++answers.at(std::stoi(word.substr(word.find(':') + 1)));
        looking = word == "look" || (looking && word != "cancel-look");
        working |= std::holds_alternative<guard_effect::StartTask>(effect);
        killing |= word == "kill";
        ASSERT_FALSE(looking && (working || killing));
      }
    };
    feed(guard_event::Started{});
    for (int turn = 0; turn < 1500; ++turn) {
      const bool healed = turn >= 300;
      const Epoch epoch{1 + turn / 30};
      const TaskResult result{.ok = healed || random.below(2) == 0, .demoted = random.below(4) == 0};
      now += random.below(100) * 1ms;
      const auto choice = random.below(healed ? 4 : 6);
      if (choice == 0) feed(guard_event::Tick{});
      if (choice == 1 && std::exchange(working, false)) feed(guard_event::TaskEnded{result});
      if (choice == 2 && std::exchange(killing, false)) feed(guard_event::KillEnded{result});
      if (choice == 3 && looking) {
        looking = random.below(3) == 0;
        feed(
            LookResult{.observation = {healed ? standby : ServiceRole(random.below(4))}, .partial = looking});
      }
      if (choice == 4) feed(Arm{epoch, now + 600ms, now + 850ms});
      if (choice != 5) continue;
      answers.push_back(0);
      feed(RunAction{answers.size() - 1, Action(random.below(7)), epoch, Upstream{}});
    }
    EXPECT_EQ(answers, std::vector<int>(answers.size(), 1));
    EXPECT_FALSE(logic.armed());
  }
}

}  // namespace
}  // namespace tanist::controller
