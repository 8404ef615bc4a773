#include "controller/guard/process/guard_link.h"

#include <csignal>
#include <map>

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "controller/guard/process/guard_process.h"
#include "controller/guard/process/saved_settings.h"
#include "tests/unit/support/process_rig.h"

namespace tanist::controller {
namespace {

using ::testing::HasSubstr;

config::Settings settings_in(const std::string& folder) {
  const auto hook = [&](const std::string& text) { return Command{{"/bin/sh", "-c", text}, folder}; };
  return {.cluster = "orders",
          .node = {.name = "a", .state_dir = folder + "/state"},
          // So long that no guard is replaced for being slow.
          .coordination = {.session_timeout = 10min},
          .hooks = {.timeout = 10min,
                    .promote = hook("echo promote $TANIST_EPOCH >> log; echo active > role"),
                    .demote = hook("echo demote $TANIST_EPOCH >> log; echo standby > role"),
                    .role = hook("echo $PPID >> guards; cat role")},
          .log_level = log::Level::warn};
}

class GuardProcess : public ProcessRig {
 protected:
  GuardProcess() { write("role", "standby"); }

  void TearDown() override {
    link.reset();
    EXPECT_TRUE(wait_until([this] { return !is_alive(guard()); }));
    ProcessRig::TearDown();
  }

  void connect(const std::string& program = "/proc/self/exe") {
    link.emplace(
        io, settings,
        [this](const GuardReport& report) {
          if (const auto* finished = std::get_if<ActionFinished>(&report)) {
            EXPECT_TRUE(answers.emplace(finished->id, *finished).second);
          }
          if (const auto* killed = std::get_if<Killed>(&report)) kills.push_back(*killed);
          lapses += std::holds_alternative<LeaseLapsed>(report) ? 1 : 0;
        },
        program);
  }

  void arm(Duration demote_in = 1h, Duration kill_in = 2h) {
    const Instant now = Clock::now();
    link->send(Arm{Epoch{5}, now + demote_in, now + kill_in});
  }

  std::uint64_t ask(Action action) {
    link->send(RunAction{++last_id, action, Epoch{5}});
    return last_id;
  }

  ActionFinished answer_to(std::uint64_t id) {
    EXPECT_TRUE(run_until([&] { return answers.contains(id); }));
    return answers[id];
  }

  void become_active() {
    connect();
    arm();
    ASSERT_EQ(answer_to(ask(Action::promote)).observation.role, ServiceRole::active);
  }

  // The latest one to have run the role hook.
  [[nodiscard]] pid_t guard() const {
    std::ifstream pids(folder + "/guards");
    pid_t latest = 0;
    for (pid_t pid = 0; pids >> pid;) latest = pid;
    return latest;
  }

  void signal_guard(int signal) { ASSERT_TRUE(send_signal(open_pidfd(guard()), signal)); }

  int run_alone() {
    const Child child = spawn({{"/proc/self/exe", "alone", folder}}, {});
    int status = -1;
    ::waitpid(child.pid, &status, 0);
    return status;
  }

  config::Settings settings = settings_in(folder);
  std::optional<GuardLink> link;
  std::map<std::uint64_t, ActionFinished> answers;
  std::uint64_t last_id = 0;
  int lapses = 0;
  std::vector<Killed> kills;
};

TEST_F(GuardProcess, DemotesAndExitsWhenItsSidecarDies) {
  become_active();
  link.reset();
  ASSERT_TRUE(wait_until([this] { return !is_alive(guard()); }));
  EXPECT_EQ(read("log"), "promote 5\ndemote 5\n");
  EXPECT_FALSE(exists("state/guard.armed"));
}

TEST_F(GuardProcess, DemotesWhileItsSidecarIsFrozen) {
  write("role", "active");
  connect();
  arm(100ms);
  ASSERT_TRUE(wait_until([this] { return read("role") == "standby\n"; }));
  EXPECT_TRUE(run_until([this] { return lapses == 1; }));
  EXPECT_EQ(read("log"), "demote 5\n");
}

TEST_F(GuardProcess, KillsTheServiceWhenADemoteHangsPastTheLease) {
  write("role", "active");
  settings.hooks.demote = shell("grep -q stopped role || sleep 300");
  settings.hooks.kill = shell("echo stopped > role");
  connect();
  arm(100ms, 300ms);
  const ActionFinished demoted = answer_to(ask(Action::demote));
  EXPECT_TRUE(demoted.ok);
  EXPECT_EQ(demoted.observation.role, ServiceRole::stopped);
}

TEST_F(GuardProcess, AKillWithNoSidecarIsReportedOnceToTheNext) {
  write("role", "active");
  settings.hooks.demote = shell("echo stuck >&2; false");
  settings.hooks.kill = shell("echo stopped > role");
  connect();
  ASSERT_TRUE(answer_to(ask(Action::observe)).ok);
  arm(0s, 1s);
  link.reset();
  ASSERT_TRUE(wait_until([this] { return exists("state/guard.killed") && !is_alive(guard()); }));
  EXPECT_EQ(run_alone(), 0);

  connect();
  ASSERT_TRUE(run_until([this] { return !kills.empty() && !exists("state/guard.killed"); }));
  EXPECT_EQ(kills[0].epoch, Epoch{5});
  EXPECT_EQ(kills[0].warrant, KillWarrant::lease_lapsing);
  EXPECT_NE(kills[0].cause, "");
  connect();
  EXPECT_TRUE(answer_to(ask(Action::observe)).ok);
  EXPECT_EQ(kills.size(), 1);
}

TEST_F(GuardProcess, AReplacementEnforcesItsGrantWhileTheDiskHangs) {
  become_active();
  ASSERT_TRUE(wait_until([this] { return exists("state/guard.armed"); }));
  // Opening a FIFO waits for a writer, and none comes.
  ASSERT_EQ(::mkfifo((folder + "/fifo").c_str(), 0600), 0);
  ASSERT_EQ(::rename((folder + "/fifo").c_str(), (folder + "/state/guard.armed").c_str()), 0);
  signal_guard(SIGKILL);
  EXPECT_FALSE(answer_to(ask(Action::observe)).ok);
  EXPECT_TRUE(answer_to(ask(Action::demote)).ok);
  EXPECT_EQ(read("role"), "standby\n");
}

TEST_F(GuardProcess, AReloadReachesTheStoredSettings) {
  become_active();
  settings.failover.handover_timeout = 77s;
  link->reload(settings);
  EXPECT_TRUE(run_until([this] {
    const std::optional<GuardSettings> stored = load_guard_settings(settings.node.state_dir);
    return stored && stored->service.handover_timeout == 77s;
  }));
}

TEST_F(GuardProcess, IgnoresTheSignalsThatStopASidecar) {
  become_active();
  const pid_t first = guard();
  EXPECT_EQ(::getsid(first), first);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) signal_guard(signal);
  EXPECT_TRUE(answer_to(ask(Action::observe)).ok);
  EXPECT_EQ(guard(), first);
}

TEST_F(GuardProcess, AKilledGuardsHooksGoWithItButNotTheirDaemonsOrItsGrant) {
  settings.hooks.promote = shell("sleep 300 & echo $! > daemon; echo active > role");
  become_active();
  const UniqueFd daemon = open_pidfd(pid_in("daemon"));
  settings.hooks.promote = shell("sleep 300 & echo $! > late; kill -9 $PPID; wait");
  link->reload(settings);
  EXPECT_EQ(answer_to(ask(Action::promote)).detail, "the guard died");
  EXPECT_FALSE(is_alive(pid_in("late")));
  EXPECT_FALSE(has_exited(daemon));
  send_signal(daemon, SIGKILL);

  settings.hooks.promote = shell("true");
  link->reload(settings);
  EXPECT_TRUE(answer_to(ask(Action::promote)).ok);
}

TEST_F(GuardProcess, AFrozenGuardIsReplaced) {
  settings.coordination.session_timeout = 4s;
  connect();
  ASSERT_TRUE(answer_to(ask(Action::observe)).ok);
  const pid_t frozen = guard();
  signal_guard(SIGSTOP);
  write("role", "active");
  arm(0s);
  EXPECT_EQ(answer_to(ask(Action::observe)).detail, "the guard stopped responding");
  EXPECT_FALSE(is_alive(frozen));
  EXPECT_TRUE(run_until([this] { return lapses > 0 && read("role") == "standby\n"; }));
  ASSERT_TRUE(run_until([&] { return guard() != frozen; }));
}

TEST_F(GuardProcess, ANewGuardWaitsForTheOldOnesDemotion) {
  settings.hooks.demote = shell("touch demoting; until [ -e go ]; do sleep 0.02; done; echo standby > role");
  become_active();
  link.reset();
  ASSERT_TRUE(wait_until([this] { return exists("demoting"); }));
  connect();
  const std::uint64_t look = ask(Action::observe);
  io.run_for(300ms);  // Time for a guard that does not wait to show it.
  write("go", "");
  EXPECT_EQ(answer_to(look).observation.role, ServiceRole::standby);
}

TEST_F(GuardProcess, RunAloneItDemotesOnlyIfAGuardWasLeftArmed) {
  become_active();
  ASSERT_TRUE(wait_until([this] { return read("state/guard.armed").starts_with("1 5 "); }));
  signal_guard(SIGKILL);
  link.reset();
  EXPECT_EQ(run_alone(), 0);
  EXPECT_EQ(read("log"), "promote 5\ndemote 5\n");
  EXPECT_EQ(run_alone(), 0);
  EXPECT_EQ(read("log"), "promote 5\ndemote 5\n");
}

TEST_F(GuardProcess, AMarkerFromAnEarlierBootArmsNothing) {
  become_active();
  ASSERT_TRUE(wait_until([this] { return read("state/guard.armed").starts_with("1 5 "); }));
  signal_guard(SIGKILL);
  link.reset();
  const std::string marker = read("state/guard.armed");
  write("state/guard.armed", marker.substr(0, marker.find('\n')) + "\nan-earlier-boot\n");
  EXPECT_EQ(run_alone(), 0);
  EXPECT_EQ(read("log"), "promote 5\n");
  EXPECT_FALSE(exists("state/guard.armed"));
}

TEST_F(GuardProcess, ActionsFailWhenNoGuardCanStart) {
  connect(folder + "/absent");
#ifdef __SANITIZE_THREAD__
  // It turns vfork into fork, so the failure may show only as the child's death.
  const auto cause = ::testing::AnyOf(HasSubstr("the guard could not start"), HasSubstr("the guard died"));
#else
  const auto cause = HasSubstr("the guard could not start");
#endif
  EXPECT_THAT(answer_to(ask(Action::observe)).detail, cause);
}

}  // namespace
}  // namespace tanist::controller

// Like tanist itself, this program is its own guard.
int main(int argc, char** argv) {
  using namespace tanist::controller;
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "guard") return run_guard();
  if (mode == "alone") return run_guard_alone(guard_settings(settings_in(argv[2])));
  ::testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
