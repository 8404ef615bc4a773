#pragma once

#include <csignal>
#include <list>

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/wait.h>

#include "controller/presets/redis/connection.h"
#include "controller/presets/redis/info.h"
#include "controller/presets/redis/probe.h"
#include "controller/presets/redis/settings.h"
#include "tests/unit/services/service_rig.h"

namespace tanist::controller::redis {

using ::testing::HasSubstr;

// Bound but not listening: it keeps the port from other tests, and Redis can still bind it.
inline std::pair<UniqueFd, std::uint16_t> reserve_port() {
  UniqueFd socket(::socket(AF_INET, SOCK_STREAM, 0));
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return {std::move(socket), ntohs(address.sin_port)};
}

class Redis : public ServiceRig {
 protected:
  struct Server {
    UniqueFd reservation;
    redis::Settings login;
    Child process;
  };

  void TearDown() override {
    for (Server& server : servers_) stop(server);
    ServiceRig::TearDown();
  }

  Server& start(const Words& options = {}) {
    auto [reservation, port] = reserve_port();
    Server& server = servers_.emplace_back(Server{std::move(reservation), {.address = {"127.0.0.1", port}}});
    restart(server, options);
    return server;
  }

  void restart(Server& server, const Words& options = {}) {
    stop(server);
    const std::string port = std::to_string(server.login.address.port);
    Words words{"redis-server",
                "--bind",
                "127.0.0.1",
                "--port",
                port,
                "--enable-debug-command",
                "local",
                "--save",
                "",
                "--dbfilename",
                port + ".rdb",
                "--repl-diskless-sync-delay",
                "0",
                "--repl-ping-replica-period",
                "3600"};
    words.insert(words.end(), options.begin(), options.end());
    server.process = spawn({words, folder}, {});
    ASSERT_TRUE(run_until([&] { return call(server, {"PING"}).kind != Reply::Kind::no_listener; }));
  }

  static void stop(Server& server) {
    if (!server.process.pidfd) return;
    ::kill(-server.process.pid, SIGKILL);
    ::waitpid(std::exchange(server.process, {}).pid, nullptr, 0);
  }

  Reply call(const Server& server, const Words& command) {
    Connection connection(io, server.login, nullptr);
    return outcome_of<Reply>([&](const auto& done) { connection.call(command, done); });
  }

  Service& service_for(const redis::Settings& login) {
    settings.preset = login;
    return attach(settings);
  }

  void follow(Service& service, const Server& active) {
    ASSERT_TRUE(perform(service, TaskKind::follow, active.login.address).ok);
    ASSERT_TRUE(run_until([&] { return observe(service).replicating == true; }));
  }

  // Sends a write, and returns once the server holds it back.
  void write_into_pause(const Server& server) {
    send_off(server, {"SET", "late", "1"});
    ASSERT_TRUE(run_until(
        [&] { return call(server, {"INFO"}).text.find("\nblocked_clients:1") != std::string::npos; }));
  }

  healthcheck::ProbeResult ping(const redis::Settings& login) {
    const auto probe = make_probe(io, login);
    return outcome_of<healthcheck::ProbeResult>([&](const auto& done) { probe->start(done); });
  }

  void must(const Server& server, const Words& command) {
    const Reply reply = call(server, command);
    EXPECT_TRUE(reply.ok()) << command.front() << ": " << reply.text;
  }

  Info info_of(const Server& server) { return Info(call(server, {"INFO", "all"}).text); }

  redis::Settings add_user(const Server& server, const std::string& rights) {
    Words words = absl::StrSplit("ACL SETUSER tanist reset on >pw " + rights, ' ');
    must(server, words);
    return {.address = server.login.address, .user = "tanist", .password = "pw"};
  }

  // Sends a command whose reply, if one comes, is left in `late_reply`.
  void send_off(const Server& server, const Words& command) {
    late_reply.reset();
    writer_.emplace(io, server.login, nullptr);
    writer_->call(command, [this](const Reply& reply) { late_reply = reply; });
  }

  // Returns once the server says that it is busy.
  void keep_busy(const Server& server, const Words& command = {"EVAL", "while true do end", "0"}) {
    must(server, {"CONFIG", "SET", "lua-time-limit", "1"});
    send_off(server, command);
    ASSERT_TRUE(run_until([&] { return call(server, {"PING"}).refusal == Refusal::busy; }));
  }

  // Leaves it loading 300 keys, at that many microseconds each.
  void restart_slowly(Server& server, const std::string& delay) {
    must(server, {"EVAL", "for i = 1, 300 do redis.call('SET', i, string.rep('x', 1024)) end", "0"});
    must(server, {"CONFIG", "SET", "rdbcompression", "no"});
    must(server, {"SAVE"});
    restart(server, {"--key-load-delay", delay, "--loading-process-events-interval-bytes", "1024"});
  }

  // Takes the last free place for a client, and keeps it.
  Connection& fill(const Server& server) {
    Connection& last = occupant_.emplace(io, server.login, nullptr);
    const Words limit{"CONFIG", "SET", "maxclients", "1"};
    EXPECT_TRUE(outcome_of<Reply>([&](const auto& done) { last.call(limit, done); }).ok());
    return last;
  }

  const std::string failover_rights =
      "+ping +info +role +replicaof +client|pause +client|unpause +client|kill +config|get";
  const std::string all_rights =
      failover_rights +
      " +acl|dryrun +script|kill +function|kill +failover +select +scan +dump +pttl +function|dump ~*";
  const Words as_replica{"--replicaof", "127.0.0.1", "0"};
  std::optional<Reply> late_reply;

 private:
  std::list<Server> servers_;
  std::optional<Connection> writer_;
  std::optional<Connection> occupant_;
};

}  // namespace tanist::controller::redis
