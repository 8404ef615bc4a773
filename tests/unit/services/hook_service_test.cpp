#include <csignal>

#include <gmock/gmock.h>
#include <unistd.h>

#include "tests/unit/services/service_rig.h"

namespace tanist::controller {
namespace {

class Hooks : public ServiceRig {
 protected:
  LookResult look(Service& service) {
    return outcome_of<LookResult>([&](const auto& done) {
      service.look(Epoch{7}, [done](const LookResult& seen) {
        if (!seen.partial) done(seen);
      });
    });
  }

  // Without the times, which differ from run to run.
  Observation observe(Service& service) {
    Observation seen = look(service).observation;
    seen.hook_times = {};
    return seen;
  }

  TaskResult cut_short(Service& service, TaskKind kind, Duration after) {
    return outcome_of<TaskResult>([&](const auto& done) {
      service.perform({kind}, done);
      const Instant until = Clock::now() + after;
      EXPECT_TRUE(run_until([&] { return Clock::now() >= until; }));
      service.cancel_task();
    });
  }
};

TEST_F(Hooks, GetTheirValuesThroughTheEnvironment) {
  settings.hooks.promote = settings.hooks.follow = shell("env | grep ^TANIST_ | sort > seen");
  Service& service = attach(settings);
  const std::string common = "TANIST_CLUSTER=orders\nTANIST_EPOCH=7\nTANIST_NODE=a\n";
  EXPECT_TRUE(perform(service, TaskKind::follow, {"::1", 99}).ok);
  EXPECT_EQ(read("seen"), "TANIST_ACTIVE_HOST=::1\nTANIST_ACTIVE_NODE=b\nTANIST_ACTIVE_PORT=99\n" + common);
  EXPECT_TRUE(perform(service, TaskKind::promote).ok);
  EXPECT_EQ(read("seen"), common);
}

TEST_F(Hooks, RoleAndPositionIgnoreCaseAndSpaceButNothingElse) {
  settings.hooks.role = shell("cat role");
  settings.hooks.position = shell("cat position");
  Service& service = attach(settings);
  write("role", " Active\r\n");
  write("position", " 42\r\n");
  EXPECT_EQ(observe(service), (Observation{.role = ServiceRole::active, .position = Position{.offset = 42}}));
  write("role", "STOPPED");
  EXPECT_EQ(observe(service), (Observation{.role = ServiceRole::stopped}));
  write("role", "master\n");
  write("position", "4.2");
  EXPECT_EQ(observe(service), Observation{});
  EXPECT_EQ(look(service).failure, "the role hook printed \"master\", not active, standby or stopped");
}

TEST_F(Hooks, AFailingRoleHookIsNotBelieved) {
  settings.hooks.role = shell("echo standby; exit 1");
  const LookResult seen = look(attach(settings));
  EXPECT_EQ(seen.observation.role, ServiceRole::unknown);
  EXPECT_EQ(seen.failure, "the role hook exited with status 1");
}

TEST_F(Hooks, OnlyTheOptionalOnesMayBeMissing) {
  Service& service = attach(settings);
  EXPECT_TRUE(perform(service, TaskKind::follow).ok);
  EXPECT_TRUE(perform(service, TaskKind::detach).ok);
  EXPECT_EQ(look(service).failure, "");
  EXPECT_FALSE(observe(service).killable);
  EXPECT_FALSE(perform(service, TaskKind::demote).ok);
  EXPECT_FALSE(kill(service).ok);
}

TEST_F(Hooks, ADrainIsTheDemoteHook) {
  settings.hooks.demote = shell("touch demoted");
  EXPECT_TRUE(perform(attach(settings), TaskKind::drain).demoted);
  EXPECT_TRUE(exists("demoted"));
}

TEST_F(Hooks, OnlyAHookThatEndsByItselfHasRefused) {
  const auto promote_with = [this](const Command& hook) {
    settings.hooks.promote = hook;
    return perform(attach(settings), TaskKind::promote);
  };
  EXPECT_TRUE(promote_with(shell("exit 1")).refused);
  EXPECT_TRUE(promote_with({{folder + "/absent"}}).refused);
  EXPECT_FALSE(promote_with(shell("true")).refused);
  EXPECT_FALSE(promote_with(shell("kill -9 $$")).refused);
  settings.hooks.promote = shell("sleep 300");
  EXPECT_FALSE(cut_short(attach(settings), TaskKind::promote, 0s).refused);
  settings.hooks.timeout = 10ms;
  EXPECT_FALSE(promote_with(shell("sleep 300")).refused);
}

TEST_F(Hooks, TheRoleIsToldBeforeThePositionIsRead) {
  settings.hooks.role = shell("echo standby");
  settings.hooks.position = shell("sleep 300");
  Service& service = attach(settings);
  const LookResult first = ServiceRig::look(service);
  service.cancel_look();
  EXPECT_TRUE(first.partial);
  EXPECT_EQ(first.observation.role, ServiceRole::standby);
}

TEST_F(Hooks, AreTimed) {
  settings.hooks.role = shell("sleep 0.05; echo standby");
  settings.hooks.position = shell("sleep 0.05; echo 1");
  settings.hooks.demote = shell("sleep 0.15");
  settings.hooks.follow = shell("sleep 300");
  Service& service = attach(settings);
  EXPECT_EQ(look(service).observation.hook_times.demote, 0s);

  perform(service, TaskKind::demote);
  const HookTimes times = look(service).observation.hook_times;
  EXPECT_GE(times.look, 100ms);
  EXPECT_GE(times.demote, 150ms);
  EXPECT_GE(times.slowest, times.demote);

  cut_short(service, TaskKind::demote, 0s);
  cut_short(service, TaskKind::follow, times.slowest + 100ms);
  const HookTimes later = look(service).observation.hook_times;
  EXPECT_GE(later.demote, times.demote);
  EXPECT_GE(later.slowest, times.slowest + 100ms);
}

TEST_F(Hooks, APromotionThatCannotBeKilledTaintsDemotionsAndBarsTheRest) {
  if (::getuid() != 0) GTEST_SKIP() << "Only root can start a process that it may not signal later.";
  constexpr uid_t kNobody = 65534;
  settings.hooks.promote = shell("echo $$ > pid; exec sleep 300");
  settings.hooks.demote = shell("true");
  Service& service = attach(settings);
  const auto cut = outcome_of<TaskResult>([&](const auto& done) {
    service.perform({TaskKind::promote}, done);
    EXPECT_GT(pid_in("pid"), 0);
    ASSERT_EQ(::setresuid(kNobody, kNobody, 0), 0);
    service.cancel_task();
    ASSERT_EQ(::setresuid(0, 0, 0), 0);
  });
  EXPECT_THAT(cut.detail, ::testing::HasSubstr("could not be killed"));
  EXPECT_TRUE(perform(service, TaskKind::demote).promotion_at_large);
  EXPECT_FALSE(perform(service, TaskKind::follow).ok);

  const pid_t stray = pid_in("pid");
  ::kill(stray, SIGKILL);
  ASSERT_TRUE(run_until([&] { return !is_alive(stray); }));
  EXPECT_FALSE(perform(service, TaskKind::demote).promotion_at_large);
}

}  // namespace
}  // namespace tanist::controller
