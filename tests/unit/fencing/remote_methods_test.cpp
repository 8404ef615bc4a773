#include <csignal>

#include <openssl/ssl.h>
#include <sys/wait.h>

#include "support/spawn.h"
#include "tests/unit/fencing/configured_fencing.h"

namespace tanist::controller {
namespace {

using test::http_answer;
using test::ScriptedServer;
using test::Socket;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class SshFencing : public ConfiguredFencing {
 protected:
  void SetUp() override {
    ConfiguredFencing::SetUp();
    if (geteuid() == 0) std::filesystem::create_directories("/run/sshd");  // Its service would make this.
    shell(
        "for key in host other 'my %d key'; do ssh-keygen -q -t ed25519 -N '' -f \"$key\"; done; cp my*.pub "
        "allowed");
    write("sshd_config", fmt::format("HostKey {0}/host\nAuthorizedKeysFile {0}/allowed\nStrictModes no\n"
                                     "PasswordAuthentication no\nKbdInteractiveAuthentication no\n",
                                     folder));
    server = std::make_unique<ScriptedServer>([home = folder](const Socket& client) { serve(home, client); });
    trust("host.pub");
  }

  void trust(const std::string& key) {
    write("known hosts", fmt::format("[127.0.0.1]:{} {}", server->address().port, contents(key)));
  }

  std::string ssh(const std::string& keys) {
    return fmt::format("ssh: {{port: {}, identity_file: my %d key, known_hosts_file: known hosts, {}}}",
                       server->address().port, keys);
  }

  // One sshd for each connection, as under inetd.
  static void serve(const std::string& home, const Socket& client) {
    const Child sshd = spawn({{"/usr/sbin/sshd", "-i", "-f", "sshd_config", "-E", "sshd.log"}, home},
                             {.standard = {client.descriptor(), client.descriptor(), -1}});
    waitpid(sshd.pid, nullptr, 0);
  }

  std::unique_ptr<ScriptedServer> server;
};

TEST_F(SshFencing, TheRemoteCommandGetsItsTargetAsText) {
  target.node = R"( $(echo b)'; "\ `echo c` )";
  expect_fenced(
      ssh(fmt::format(R"(command: 'cat; printf %s "$TANIST_EPOCH,$TANIST_TARGET_NODE" >{}/seen')", folder)));
  EXPECT_EQ(contents("seen"), "12," + target.node);
  target.node = "b\nc";
  expect_failure("line break", ssh("command: exit 0"));
}

TEST_F(SshFencing, ANodesOwnHostReplacesItsServicesHost) {
  target.address.host = "-V";
  expect_failure("not one that ssh can be given", ssh("command: exit 0"));
  expect_fenced(ssh("command: exit 1, nodes: {b: {host: 127.0.0.1, command: exit 0}}"));
}

TEST_F(SshFencing, ACheckLogsInAndLeavesTheCommandAlone) {
  expect_check(Readiness::ready, "ssh to", ssh("command: exit 1"));
  write("allowed", "");
  expect_check(Readiness::failing, "Permission denied", ssh("command: exit 0"));
}

TEST_F(SshFencing, AKeysForcedCommandRunsOnlyToFence) {
  write("allowed", fmt::format(R"(restrict,command="echo off >>{}/power" {})", folder, contents("allowed")));
  expect_check(Readiness::ready, "ssh to", ssh("command: exit 0"));
  expect_fenced(ssh("command: exit 0"));
  EXPECT_EQ(contents("power"), "off\n");
}

TEST_F(SshFencing, ACheckFailsOnAChangedHostKeyOrASilentHost) {
  trust("other.pub");
  expect_check(Readiness::failing, "Host key verification failed", ssh("command: exit 0"));
  const Socket silent = Socket::bound();
  listen(silent.descriptor(), 8);
  expect_check(
      Readiness::failing, "ssh to",
      ssh(fmt::format("command: exit 0, timeout: 200ms, nodes: {{b: {{port: {}}}}}", silent.address().port)));
}

TEST_F(SshFencing, OnlyExitZeroIsFenced) {
  expect_failure("status 127", ssh("command: /no/such/program"));
  expect_failure("status 255", ssh("command: exit 255"));
  write("allowed", "");
  expect_failure("Permission denied", ssh("command: exit 0"));
}

TEST_F(SshFencing, AChangedOrUnknownHostKeyIsNotFenced) {
  trust("other.pub");
  expect_failure("Host key verification failed", ssh("command: exit 0"));
  write("known hosts", "");
  expect_failure("Host key verification failed", ssh("command: exit 0"));
}

TEST_F(SshFencing, AnUnreachableHostIsNotFenced) {
  const Socket silent = Socket::bound();
  const std::string keys = fmt::format("command: exit 0, nodes: {{b: {{port: {}}}}}", silent.address().port);
  expect_failure("refused", ssh(keys));
  listen(silent.descriptor(), 8);
  expect_failure("timed out", ssh(keys + ", timeout: 200ms"));
}

class HttpFencing : public ConfiguredFencing {
 protected:
  // The server gives these answers in turn, and then the last for ever.
  std::string http(std::vector<std::string> answers, const std::string& keys, bool verified = false) {
    server.reset();
    requests.clear();
    server.emplace([this, answers = std::move(answers)](const Socket& client) {
      std::string request = client.read_through("\r\n\r\n");
      if (request.starts_with("PUT")) request += client.read_through("}");
      requests.push_back(request);
      client.write(answers.at(std::min(requests.size(), answers.size()) - 1));
    });
    write("secret", "hunter2\n");
    const std::string origin = "http://" + to_text(server->address());
    return fmt::format("http: {{{0}, {2} nodes: {{b: {{url: '{1}/off?key=hunter2', {3}}}}}}}", keys, origin,
                       verified ? "verify: {contains: is off}," : "",
                       verified ? "verify: {url: '" + origin + "/power'}" : "");
  }

  const std::vector<std::string>& seen() {
    server.reset();
    return requests;
  }

  std::vector<std::string> requests;
  std::optional<ScriptedServer> server;
};

TEST_F(HttpFencing, ACheckSendsOnlyTheVerification) {
  expect_check(Readiness::ready, "answered", http({http_answer(200, "is on")}, "token_file: secret", true));
  EXPECT_THAT(seen(), testing::ElementsAre(AllOf(StartsWith("GET /power "), HasSubstr("Bearer hunter2"))));
  expect_check(Readiness::failing, "status 401", http({http_answer(401)}, "token_file: secret", true));
  expect_check(Readiness::unchecked, "no verify", http({http_answer(200)}, "token_file: secret"));
  EXPECT_THAT(seen(), testing::IsEmpty());
  std::string same_url = http({http_answer(200)}, "token_file: secret", true);
  same_url.replace(same_url.find("/power"), 6, "/off?key=hunter2");
  expect_check(Readiness::unchecked, "the URL that fences", same_url);
  EXPECT_THAT(seen(), testing::IsEmpty());
}

TEST_F(HttpFencing, AVerificationThatPassesForALiveHostIsNotReady) {
  expect_check(Readiness::failing, "verify", http({http_answer(200, "it is off")}, "method: POST", true));
}

TEST_F(HttpFencing, TheRequestIsAsConfigured) {
  expect_fenced(
      http({http_answer(204)},
           "method: put, body: '{off}', headers: {Content-Type: a/b}, user: admin, password_file: secret"));
  EXPECT_THAT(seen(), testing::ElementsAre(AllOf(StartsWith("PUT /off?key=hunter2 HTTP/1.1\r\n"),
                                                 HasSubstr("Content-Type: a/b\r\n"),
                                                 HasSubstr("Authorization: Basic YWRtaW46aHVudGVyMg==\r\n"),
                                                 testing::EndsWith("\r\n\r\n{off}"))));
}

TEST_F(HttpFencing, OnlyAnExpectedStatusIsFencedAndNoRedirectIsFollowed) {
  expect_fenced(http({http_answer(409)}, "statuses: [200, 409]"));
  expect_failure("status 202", http({http_answer(202)}, "method: POST"));
  expect_failure("status 500", http({http_answer(500, "hunter2")}, "method: POST"));
  expect_failure("status 307",
                 http({"HTTP/1.1 307 X\r\nLocation: /next\r\n\r\n", http_answer(200)}, "method: POST"));
  EXPECT_EQ(seen().size(), 1U);
}

TEST_F(HttpFencing, VerificationIsPolledUntilASuccessHasTheText) {
  expect_fenced(http({http_answer(202), http_answer(200, "it is on"), http_answer(500, "it is off"),
                      http_answer(200, "it is off")},
                     "token_file: secret", true));
  ASSERT_EQ(seen().size(), 4U);
  EXPECT_THAT(seen().back(),
              AllOf(StartsWith("GET /power "), HasSubstr("Authorization: Bearer hunter2\r\n")));
  expect_failure("timed out after 700ms", http({http_answer(200, "it is on")}, "timeout: 700ms", true));
}

TEST_F(HttpFencing, ARefusedOrderIsForgivenOnlyIfTheHostIsOffAlready) {
  expect_fenced(http({http_answer(409), http_answer(200, "it is off")}, "method: POST", true));
  expect_failure("status 409", http({http_answer(409), http_answer(200, "it is on")}, "method: POST", true));
}

TEST_F(HttpFencing, TheCertificateMustChainToTheCaFileAndNameTheHost) {
  shell(
      "for name in ours other; do openssl req -x509 -newkey ed25519 -nodes -subj /CN=$name "
      "-addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem 2>/dev/null; done");
  std::signal(SIGPIPE, SIG_IGN);
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  SSL_CTX_use_certificate_file(context.get(), (folder + "/ours.pem").c_str(), SSL_FILETYPE_PEM);
  SSL_CTX_use_PrivateKey_file(context.get(), (folder + "/ours.key").c_str(), SSL_FILETYPE_PEM);
  const ScriptedServer secure([&](const Socket& client) {
    const std::unique_ptr<SSL, decltype(&SSL_free)> session(SSL_new(context.get()), SSL_free);
    SSL_set_fd(session.get(), client.descriptor());
    const std::string answer = http_answer(200);
    if (SSL_accept(session.get()) == 1)
      SSL_write(session.get(), answer.data(), static_cast<int>(answer.size()));
    client.read_through();
  });
  const auto https = [&](const char* host, const char* keys) {
    return fmt::format("http: {{nodes: {{b: {{url: 'https://{}:{}/', {}}}}}}}", host, secure.address().port,
                       keys);
  };
  expect_fenced(https("127.0.0.1", "ca_file: ours.pem"));
  expect_failure("TLS failed", https("127.0.0.1", ""));
  expect_failure("TLS failed", https("127.0.0.1", "ca_file: other.pem"));
  expect_failure("mismatch", https("localhost", "ca_file: ours.pem"));
  expect_failure("cannot read certificates", https("127.0.0.1", "ca_file: ours.key"));
}

}  // namespace
}  // namespace tanist::controller
