#include "config/summary.h"
#include "controller/api/status_server.h"
#include "controller/sidecar/catalog.h"
#include "tests/unit/fencing/configured_fencing.h"

namespace tanist::controller {
namespace {

using testing::HasSubstr;
using testing::Not;

class AgentFencing : public ConfiguredFencing {
 protected:
  // The mock records its arguments and input, and then runs the script for its action.
  std::string mock(const std::string& off, const std::string& status, const std::string& timeout = "50s") {
    write("secret", "hunter2\n");
    write("calls", "");
    write("agent", fmt::format("#!/bin/sh\ninput=$(cat)\necho \"$#\" $input >>calls\n"
                               "case $input in action=off*) {};; action=status*) {};; *) exit 9;; esac\n",
                               off, status));
    shell("chmod +x agent");
    return "agent: {program: ./agent, parameters: {plug: 0, username: x}, secret_files: {password: secret}, "
           "nodes: {a: {}, b: {parameters: {plug: 2}}}, timeout: " +
           timeout + "}";
  }
};

TEST_F(AgentFencing, DebiansDummyTurnsOffOnlyTheVictimAndMayBeAskedTwice) {
  const std::string dummy =
      "agent: {program: /usr/sbin/fence_dummy, nodes: {a: {parameters: {status_file: a}}, b: {parameters: "
      "{status_file: b}}}}";
  write("a", "on");
  write("b", "on");
  expect_fenced(dummy);
  EXPECT_EQ(contents("a") + " " + contents("b"), "on off");
  expect_fenced(dummy);
  expect_failure("off exited with status 1",
                 "agent: {program: /usr/sbin/fence_dummy, nodes: {b: {parameters: {type: fail}}}}");
}

TEST_F(AgentFencing, SuccessWaitsForTheStatusAndAllGoesByStdin) {
  expect_fenced(mock("exit 0", "case $(wc -l <calls) in 2) exit 0;; 3) exit 1;; *) exit 2;; esac"));
  const std::string status = "0 action=status plug=2 username=x password=hunter2\n";
  EXPECT_EQ(contents("calls"),
            "0 action=off plug=2 username=x password=hunter2\n" + status + status + status);
}

TEST_F(AgentFencing, AHostThatStaysOnOrCannotBeSeenIsNotFenced) {
  for (const char* status : {"exit 0", "exit 1", "exit 127", "kill -INT $$", "sleep 600"}) {
    expect_failure("timed out after 700ms", mock("exit 0", status, "700ms"));
  }
}

TEST_F(AgentFencing, AFailedOrderIsForgivenOnlyIfTheHostIsOffAlready) {
  expect_fenced(mock("exit 1", "exit 2"));
  expect_failure("no login", mock("echo no login >&2; exit 1", "exit 0"));
  expect_failure("status 2", mock("exit 2", "exit 2"));
  expect_failure("status 127", mock("exit 127", "exit 2"));
}

TEST_F(AgentFencing, TheCauseIsQuotedAndNotTheHintAfterIt) {
  write("secret", "hunter2\n");
  expect_failure("You have to enter fence address",
                 "agent: {program: /usr/sbin/fence_apc, secret_files: {password: secret}, "
                 "nodes: {b: {parameters: {username: x, plug: 1}}}}");
}

TEST_F(AgentFencing, AMessageThatRepeatsASecretIsWithheld) {
  expect_failure("holds a secret", mock("echo $input >&2; exit 1", "exit 1"));
}

TEST_F(AgentFencing, AVictimThatIsNotListedGetsNobodysParameters) {
  target.node = "c";
  expect_failure("c is not among", mock("exit 0", "exit 2"));
  EXPECT_EQ(contents("calls"), "");
}

TEST_F(AgentFencing, DebiansAgentsThatHaveNoStatusAreNotReady) {
  for (const char* agent : {"fence_kdump, nodes: {b: {parameters: {nodename: 127.0.0.1}}}",
                            "fence_heuristics_ping, nodes: {b: {parameters: {ping_targets: 127.0.0.1}}}"}) {
    expect_check(Readiness::failing, "status", fmt::format("agent: {{program: /usr/sbin/{}}}", agent));
  }
}

TEST_F(AgentFencing, ACheckSendsOnlyStatusAndWantsTheHostOn) {
  expect_check(Readiness::failing, "status", mock("exit 0", "exit 2"));
  expect_check(Readiness::ready, "status", mock("exit 0", "exit 0"));
  EXPECT_EQ(contents("calls"), "0 action=status plug=2 username=x password=hunter2\n");
  const std::string agent = mock("exit 0", "exit 2");
  write("agent", "#!/bin/sh\ncat >&2; exit 1\n");
  expect_check(Readiness::failing, "holds a secret", agent);
  target.node = "c";
  expect_check(Readiness::failing, "c is not among", agent);
  write("c", "on");
  expect_check(Readiness::ready, "status",
               "agent: {program: /usr/sbin/fence_dummy, nodes: {c: {parameters: {status_file: c}}}}");
  EXPECT_EQ(contents("c"), "on");
}

TEST_F(ConfiguredFencing, ACheckRunsNoCommandAndAGroupIsAsReadyAsItsWorstMember) {
  expect_check(Readiness::ready, "touch is there", "command: touch ran");
  expect_check(Readiness::ready, "touch is there", "command: [touch, ran]");
  expect_check(Readiness::unchecked, "program's name", "command: echo >ran");
  expect_check(Readiness::unchecked, "waits", "lease");
  expect_check(Readiness::ready, "every step", "all: [command: touch ran, command: touch ran]");
  expect_check(Readiness::unchecked, "step 1 of 2", "all: [command: exit 0, command: touch ran]");
  expect_check(Readiness::failing, "step 2 of 2",
               "all: [command: exit 0, {command: touch ran, nodes: {c: {}}}]");
  EXPECT_FALSE(std::filesystem::exists(folder + "/ran"));
}

TEST_F(ConfiguredFencing, AReloadChecksAgainAndAHoldPutsThatOff) {
  shell("touch off && chmod +x off");
  config::Settings settings = settings_with("command: ./off now");
  settings.failover.fencer_check_interval = 24h;
  asio::io_context loop;
  std::vector<FencerReadiness> found;
  FencerChecks checks(loop, settings, [&](const auto& fresh) { found = fresh; });
  checks.set_targets({target}, Epoch{1});
  ASSERT_TRUE(test::run_until(loop, [&] { return found.at(0).state == Readiness::ready; }));

  shell("rm off");
  checks.hold(true);
  checks.reconfigure(settings);
  loop.restart();
  loop.run_for(200ms);
  EXPECT_EQ(found.at(0).state, Readiness::ready);
  checks.hold(false);
  ASSERT_TRUE(test::run_until(loop, [&] { return found.at(0).state == Readiness::failing; }));
  EXPECT_EQ(found.at(0).detail, "./off is missing or not executable");
  checks.set_targets({}, Epoch{1});
  EXPECT_TRUE(found.empty());
}

TEST_F(ConfiguredFencing, APeerIsReadyOnlyIfTheRightSidecarAnswers) {
  const test::ScriptedServer sidecar([](const test::Socket& client) {
    client.read_through("\r\n\r\n");
    client.write(
        test::http_answer(200, R"({"cluster": "orders", "node": "b", "address": "127.0.0.1:6380"})"));
  });
  target.status = sidecar.address();
  expect_check(Readiness::ready, "answers", "peer: {}");
  target.node = "c";
  expect_check(Readiness::failing, "not that node's sidecar", "peer: {}");
  const test::Socket closed = test::Socket::bound();
  target.status = closed.address();
  expect_check(Readiness::failing, "refused", "peer: {}");
}

TEST_F(ConfiguredFencing, ANodesCommandAndVariablesOverrideTheSharedOnes) {
  const std::string fencer =
      "{command: echo $PDU $PLUG >>log, environment: {PDU: p, PLUG: 0}, "
      "nodes: {b: {environment: {PLUG: 2}}, c: {command: echo own $PLUG >>log}}}";
  expect_fenced(fencer);
  target.node = "c";
  expect_fenced(fencer);
  target.node = "d";
  expect_failure("d is not among", fencer);
  EXPECT_EQ(contents("log"), "p 2\nown 0\n");
}

TEST_F(ConfiguredFencing, AGroupRunsInOrderAndStopsAtItsFirstFailure) {
  expect_fenced("all: [{command: echo 1 >>log}, {command: echo 2 >>log}]");
  expect_failure("step 2 of 3", "all: [{command: echo 3 >>log}, {command: exit 1}, {command: echo 4 >>log}]");
  expect_failure("timed out after 100ms", "all: [{command: sleep 600, timeout: 100ms}]");
  expect_failure("b is not among", "all: [{command: exit 0, nodes: {a: {}}}]");
  EXPECT_EQ(contents("log"), "1\n2\n3\n");
}

TEST_F(ConfiguredFencing, AGroupPassesOnThatThePeerIsStillActive) {
  asio::io_context peer_loop;
  const config::Settings theirs{
      .cluster = "orders", .node = {"b", target.address}, .status = {.listen = {"127.0.0.1", 0}}};
  const StatusServer peer(
      peer_loop, theirs, {.on_fence = [](const auto& reply) { reply(FenceVerdict::still_active, "stuck"); }});
  target.status = {"127.0.0.1", peer.port()};
  const auto work = asio::make_work_guard(peer_loop);
  const std::jthread answering([&] { peer_loop.run_one_for(60s); });
  EXPECT_EQ(run("all: [{command: exit 0}, peer]").verdict, FenceVerdict::still_active);
}

TEST_F(ConfiguredFencing, MistakesAreRefusedWithoutRepeatingSecrets) {
  const std::string agent = "agent: {program: /bin/true, nodes: {b: ";
  const std::string http = "http: {url: 'http://127.0.0.1:1/', nodes: {b: ";
  for (const auto& [fencer, cause] : std::vector<std::pair<std::string, std::string>>{
           {"all: [peer, lease]", "cannot be in a group"},
           {"all: [{all: [peer]}]", "within a group"},
           {"all: []", "is empty"},
           {"{all: [peer], timeout: 1s}", "stands beside all"},
           {"command: no-such-program -k", "does not exist on PATH"},
           {"{command: exit 0, nodes: {b: {command: ./absent}}}", "does not exist"},
           {"{command: exit 0, environment: {TANIST_EPOCH: 1}}", "TANIST_"},
           {"agent: {program: fence_absent, nodes: {b: {}}}", "does not exist on PATH"},
           {"agent: {program: /bin/true}", "nodes is missing"},
           {agent + "{}, c: {}}}", "alike"},
           {agent + "{timeout: 1s}}}", "for one node"},
           {agent + "{parameter: {}}}}", "did you mean parameters?"},
           {agent + "{parameters: {action: reboot}}}}", "cannot be set"},
           {agent + "{parameters: {ip: \"x\\naction=on\"}}}}", "line break"},
           {agent + "{parameters: {password: hunter2}}}}", "secret_files"},
           {agent + "{parameters: {password=hunter2}}}}", "with : or ="},
           {"ssh: {user: root}", "command is missing"},
           {"ssh: {command: x, host: 127.0.0.1}", "nodes is missing"},
           {"ssh: {command: x, user: -v}", "not the name of a user"},
           {"ssh: {command: x, nodes: {b: {host: -v}}}", "nodes.b.host"},
           {"ssh: {command: x, identity_file: absent}", "cannot be read"},
           {"http: {url: 'http://127.0.0.1:1/'}", "nodes is missing"},
           {"http: {nodes: {b: {}}}", "nodes.b.url is missing"},
           {http + "{}, c: {}}}", "alike"},
           {http + "{url: 'http://x:hunter2@127.0.0.1:1/'}}}", "password_file"},
           {http + "{headers: {authorization: hunter2}}}}", "token_file"},
           {http + "{headers: {X: \"a\\r\\nY: b\"}}}}", "line break"},
           {http + "{user: x}}}", "password_file is missing"},
           {http + "{statuses: [302]}}}", "redirect"},
           {http + "{verify: {url: 'http://127.0.0.1:1/'}}}}", "contains is missing"},
       }) {
    EXPECT_THAT(refusal("tanist.yaml", file_with(fencer)),
                testing::AllOf(HasSubstr(cause), Not(HasSubstr("hunter2"))))
        << fencer;
  }
}

TEST_F(ConfiguredFencing, TheSummaryNamesEachNodeAndNoSecret) {
  write("secret", "hunter2");
  const std::string summary = config::summary(
      settings_with("all: [{http: {token_file: secret, body: hunter2, nodes: {b: {url: "
                    "'http://127.0.0.1:1/hunter2'}}}}, "
                    "{agent: {program: /bin/true, secret_files: {password: secret}, nodes: {c: {}}}}]"),
      controller::catalog());
  EXPECT_THAT(summary, HasSubstr("b: POST to http://127.0.0.1:1, not verified"));
  EXPECT_THAT(summary, HasSubstr("c: agent [/bin/true]"));
  EXPECT_THAT(summary, Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace tanist::controller
