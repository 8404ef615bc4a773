#include "controller/presets/redis/descriptor.h"

#include <absl/strings/match.h>
#include <fmt/core.h>
#include <sys/un.h>

#include "config/values.h"
#include "controller/presets/redis/preset.h"
#include "controller/presets/redis/probe.h"
#include "controller/presets/redis/settings.h"
#include "controller/presets/redis/visit.h"

namespace tanist::controller::redis {
namespace {

constexpr std::size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;

config::Preset read_section(const config::Field& service, const Endpoint& node_address) {
  Settings redis{.address = node_address};
  const config::Field address = service["address"];
  if (absl::StrContains(address.raw_text(), "/") && !absl::StrContains(address.raw_text(), ":")) {
    redis.unix_socket = config::read_path(address).value_or("");
    if (redis.unix_socket.size() > kLongestSocketPath) {
      address.refuse(fmt::format("is a socket's path of over {} bytes", kLongestSocketPath),
                     "move the socket to a shorter path");
    }
  } else {
    redis.address = config::read_address(address).value_or(node_address);
  }
  redis.user = service["user"].word().value_or("");
  redis.password = config::read_secret(service["password_file"]).value_or("");
  return redis;
}

std::vector<std::string> describe_section(const config::Preset& preset) {
  const auto& redis = preset.as<Settings>();
  return {fmt::format(
      "redis at {}{}{}", redis.unix_socket.empty() ? to_text(redis.address) : redis.unix_socket,
      redis.user.empty() ? "" : ", user " + redis.user, redis.password.empty() ? "" : ", with a password")};
}

SettingRefs settings_of(config::Preset& preset) {
  auto& [address, unix_socket, user, password] = preset.as<Settings>();
  return {.stored = {&address, &unix_socket, &user, &password}};
}

std::shared_ptr<void> start_visit(const RemoteCall& call) {
  return std::make_shared<Visit>(call.io, call.preset.as<Settings>(), call.request, call.handover_timeout,
                                 call.done);
}

std::string init_section(const InitAnswers& /*answers*/) {
  return "service:\n"
         "  kind: redis  # Tanist attaches to the server at node.address, and does not start it.\n"
         "  # password_file: redis-password\n";
}

std::string init_step(const InitAnswers& answers) {
  return fmt::format(
      "Start Redis on port {} of {} as the primary, and on each other node as its replica. Then put\n"
      "   `replicaof 127.0.0.1 0` in every redis.conf, so that a server that restarts takes no writes.",
      answers.port, answers.first_node);
}

}  // namespace

PresetDescriptor descriptor() {
  return {.section = {.kind = Settings::kKind,
                      .keys = {"service.address", "service.user", "service.password_file"},
                      .read = read_section,
                      .describe = describe_section},
          .defaults = Settings{},
          .settings_of = settings_of,
          .make_service = make_preset,
          .make_probe = [](asio::io_context& io,
                           const config::Preset& preset) { return make_probe(io, preset.as<Settings>()); },
          .make_remote_caller = [] { return StartRemoteCall(start_visit); },
          .default_port = 6379,
          .init_section = init_section,
          .init_step = init_step};
}

}  // namespace tanist::controller::redis
