#include <gtest/gtest.h>

#include "controller/guard/logic/watchdog_logic.h"

namespace tanist::controller {
namespace {

// A guard whose timers fire a little late, and a device that grants the timeout it is asked for.
struct WatchdogRig {
  explicit WatchdogRig(Duration length) : lease(length) { logic.set_mode(config::WatchdogMode::required); }

  void renew(Duration round_trip) {
    grant = Arm{.epoch = Epoch{1}, .ends_at = now - round_trip + lease, .lease = lease};
    turn();
  }

  void turn() {
    while (const auto order = logic.advance(now, grant)) {
      const auto& feeding = std::get<FeedWatchdog>(*order);
      fires_at = now + feeding.timeout;
      // The worst that can follow: the guard freezes, and is killed just before the device would fire.
      EXPECT_LT(fires_at + (feeding.keep_open ? feeding.timeout : 0s), grant->ends_at);
      logic.on_fed({feeding.timeout});
    }
  }

  void run_for(Duration span) {
    const Instant end = now + span;
    while (logic.wake_at() < end) {
      now = logic.wake_at() + 1ms;
      turn();
    }
    now = std::max(now, end);
  }

  Duration lease;
  WatchdogLogic logic;
  Instant now = Instant() + 1h;
  Instant fires_at;
  std::optional<Arm> grant;
};

TEST(Watchdog, FiresBetweenTheKillAndTheEndOfEveryLeaseThatItCovers) {
  for (Duration lease = 2500ms; lease <= 10min; lease += lease / 13) {
    for (const int percent : {0, 9, 25}) {
      SCOPED_TRACE(to_text(lease) + " with round trips of " + std::to_string(percent) + "%");
      WatchdogRig rig(lease);
      for (int renewal = 0; renewal < 20; ++renewal) {
        rig.renew(lease * percent / 100);
        rig.run_for(lease * std::max(percent, 10) / 100);
        ASSERT_GT(rig.fires_at, rig.now);
      }
      rig.run_for(2 * lease);
      EXPECT_TRUE(rig.logic.covers());
      EXPECT_GT(rig.fires_at, rig.grant->ends_at - lease / 10);
    }
  }
}

TEST(Watchdog, IsNotStartedForAShortLeaseOrOneThatIsNearlyOver) {
  for (const auto& [lease, age] : {std::pair(2499ms, 0ms), std::pair(5000ms, 2900ms)}) {
    WatchdogRig rig(lease);
    rig.renew(age);
    EXPECT_EQ(rig.fires_at, Instant());
    EXPECT_TRUE(rig.logic.forbids_active());
    EXPECT_NE(rig.logic.failure(), "");
  }
}

}  // namespace
}  // namespace tanist::controller
