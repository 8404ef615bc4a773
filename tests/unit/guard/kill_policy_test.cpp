#include "tests/unit/guard/guard_rig.h"

namespace tanist::controller {
namespace {

using KillPolicy = Guard;

TEST_F(KillPolicy, AFailedDemoteKillsNothingWhileGrantsKeepComing) {
  boot_active(true);
  ask(Action::demote);
  EXPECT_EQ(task(false), "look");
  EXPECT_EQ(see(active), "failed:2");
  int tries = 0;
  for (int i = 0; i < 100; ++i) {
    arm(1);
    const std::string words = wait(100ms);
    if (words.empty()) continue;
    ++tries;
    EXPECT_EQ(words, "demote");
    EXPECT_EQ(task(false), "look");
    EXPECT_EQ(look_fails(), "observed");
  }
  EXPECT_EQ(tries, 7);
  EXPECT_TRUE(logic.armed());
}

TEST_F(KillPolicy, ALookConfirmsADemotionWhoseDemoteFailed) {
  for (const ServiceRole role : {standby, stopped}) {
    id = 0;
    boot_active(true);
    ask(Action::demote);
    task(false);
    EXPECT_EQ(see(role), "disarmed ok:2");
  }
}

TEST_F(KillPolicy, AWaitingSuccessorGetsTheKillAtOnce) {
  boot_active(true);
  ask(Action::demote);
  step(guard_event::TaskEnded{{.detail = "busy"}});
  EXPECT_EQ(see(unknown), "failed:2");
  EXPECT_EQ(ask(Action::kill), "kill");
  EXPECT_EQ(killed(true), "killed-for-successor look");
  const Killed report = std::get<Killed>(std::get<GuardReport>(effects.at(0)));
  EXPECT_EQ(report.epoch, Epoch{1});
  EXPECT_EQ(report.cause, "busy");
  EXPECT_EQ(look_fails(), "disarmed ok:3");
}

TEST_F(KillPolicy, ASuccessorCutsARetryShortAndItsWarrantEndsWithItsAnswer) {
  boot_active(true);
  ask(Action::demote);
  task(false);
  see(active);
  EXPECT_EQ(wait(100ms), "demote");
  EXPECT_EQ(ask(Action::kill), "cancel kill");
  task(false);
  EXPECT_EQ(killed(false), "look");
  EXPECT_EQ(see(active), "failed:3");
  EXPECT_EQ(wait(200ms), "demote");
}

TEST_F(KillPolicy, ASuccessorWaitsForTheLookAfterADemoteThatWorked) {
  for (const ServiceRole role : {standby, active}) {
    id = 0;
    boot_active(true);
    ask(Action::demote);
    task(true);
    EXPECT_EQ(ask(Action::kill), "");
    EXPECT_EQ(see(role), role == standby ? "disarmed ok:2 ok:3" : "kill");
  }
}

TEST_F(KillPolicy, AReplacementLooksBeforeItKillsForASuccessorButNotForLong) {
  logic = GuardLogic({1h, true});
  step(Arm{Epoch{1}, now + 1min, now + 2min});
  EXPECT_EQ(ask(Action::kill), "cancel-look look");
  EXPECT_EQ(wait(1s), "cancel-look kill");
}

TEST_F(KillPolicy, AStandbyProvesNothingWhileAPromotionMayStillTakeEffect) {
  boot_armed(true);
  ask(Action::promote);
  task(false);
  see(standby);
  ask(Action::demote);
  task(false);
  EXPECT_EQ(see(standby), "failed:2");
  EXPECT_EQ(ask(Action::kill), "kill");
  killed(true);
  EXPECT_EQ(see(standby), "disarmed ok:3");
}

TEST_F(KillPolicy, AReplacementInheritsThatDoubt) {
  logic = GuardLogic({1h, true});
  step(guard_event::TookOver{{.promotion_in_doubt = true}});
  arm(1);
  ask(Action::demote);
  task(false);
  EXPECT_EQ(see(standby), "failed:1");
}

TEST_F(KillPolicy, ARefusedPromotionLeavesNoDoubt) {
  boot_armed(true);
  ask(Action::promote);
  refused();
  see(standby);
  ask(Action::demote);
  refused();
  EXPECT_EQ(see(standby), "disarmed ok:2");
}

TEST_F(KillPolicy, AStrayPrimaryIsNeverKilled) {
  boot(true);
  for (const Action action : {Action::demote, Action::kill}) {
    EXPECT_EQ(ask(action), "demote");
    EXPECT_TRUE(std::get<guard_effect::StartTask>(effects.back()).task.unhurried);
    EXPECT_EQ(wait(1min), "");
    EXPECT_EQ(task(false), "look");
    EXPECT_EQ(see(active), fmt::format("failed:{}", id));
    EXPECT_EQ(wait(1min), "");
  }
}

TEST_F(KillPolicy, AServiceThatWasNotPromotedIsSparedUntilItIsSeenActive) {
  boot_armed(true);
  EXPECT_EQ(wait(1min), "lapsed demote");
  EXPECT_EQ(ask(Action::kill), "");
  EXPECT_EQ(task(false), "look");
  EXPECT_EQ(see(active), "kill");
}

TEST_F(KillPolicy, AStoppedServiceIsNotKilled) {
  boot_armed(true);
  ask(Action::promote);
  task(false);
  see(stopped);
  EXPECT_EQ(wait(1min), "lapsed demote");
}

TEST_F(KillPolicy, AHungLookHoldsUpNeitherTheAnswerNorTheKill) {
  boot_active(true);
  step(Arm{Epoch{1}, now + 1200ms, now + 1700ms});
  ask(Action::demote);
  task(false);
  EXPECT_EQ(wait(1s), "failed:2");
  EXPECT_EQ(wait(699ms), "lapsed");
  EXPECT_EQ(wait(1ms), "cancel-look kill");
}

TEST_F(KillPolicy, ASlowPositionDoesNotTurnADemotionIntoAKill) {
  for (const bool position_comes : {true, false}) {
    id = 0;
    boot_active(true);
    ask(Action::demote);
    task(true);
    EXPECT_EQ(glimpse(standby), "disarmed");
    EXPECT_EQ(wait(999ms), "");
    EXPECT_EQ(position_comes ? see(standby) : wait(1ms), position_comes ? "ok:2" : "cancel-look ok:2");
  }
}

// Not even a guard that is alone gives up, or kills, while there is time.
TEST_F(KillPolicy, TriesGoOnUntilJustBeforeTheKill) {
  for (const bool alone : {false, true}) {
    id = 0;
    boot_active(true);
    const Instant kill_at = now + 8500ms;
    step(Arm{Epoch{1}, now + 6s, kill_at});
    std::string words = alone ? step(guard_event::SidecarGone{}) : ask(Action::demote);
    Instant last_try = now;
    while (words != "kill" && now < kill_at) {
      if (words.ends_with("demote")) {
        last_try = now;
        task(false);
        see(active);
      }
      words = wait(wake_at - now);
    }
    EXPECT_EQ(words, "kill");
    EXPECT_EQ(now, kill_at);
    EXPECT_LE(kill_at - last_try, 20ms);
    EXPECT_EQ(killed(true), alone ? "keep-kill look" : "killed-for-lease look");
  }
}

TEST_F(KillPolicy, AnEarlierGuardsGraceHoldsUnlessTheLockIsWonAgain) {
  for (const bool won : {false, true}) {
    logic = GuardLogic({1h, true});
    ask(Action::demote);
    EXPECT_EQ(step(guard_event::Started{GuardMarker{Epoch{3}, 250ms}}), "demote");
    task(false);
    see(active);
    if (won) arm(4);
    EXPECT_EQ(wait(249ms), won ? "" : "demote");
    EXPECT_EQ(wait(1ms), won ? "" : "cancel kill");
  }
}

TEST_F(KillPolicy, KillsOnFileStayThereUntilASidecarHasHeardOfThemAll) {
  const guard_event::Started started{.untold = {Killed{Epoch{2}}, Killed{Epoch{3}}}};
  step(guard_event::SidecarGone{.cleanup = true});
  EXPECT_EQ(step(started), "exit");

  logic = GuardLogic({1h});
  EXPECT_EQ(step(started), "killed-for-lease killed-for-lease look");
  EXPECT_EQ(step(KillHeard{}), "");
  EXPECT_EQ(step(KillHeard{}), "forget-kills");
  EXPECT_EQ(step(guard_event::SidecarGone{}), "cancel-look exit");
}

}  // namespace
}  // namespace tanist::controller
