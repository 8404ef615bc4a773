#include "controller/presets/redis/descriptor.h"

#include <fmt/core.h>

#include "controller/presets/redis/front.h"
#include "controller/presets/redis/preset.h"
#include "controller/presets/redis/probe.h"
#include "controller/presets/redis/section.h"
#include "controller/presets/redis/settings.h"
#include "controller/presets/redis/visit.h"

namespace tanist::controller::redis {
namespace {

constexpr std::uint16_t kGatewayPort = 7379;
constexpr std::uint16_t kSentinelPort = 26379;

SettingRefs settings_of(config::Preset& preset) {
  auto& [address, unix_socket, user, password, tls, client_ports, front] = preset.as<Settings>();
  return {.stored = {&address, &unix_socket, &user, &password},
          .stored_since_4 = {&tls.files.ca_file, &tls.files.cert_file, &tls.files.key_file}};
}

std::shared_ptr<void> start_visit(const RemoteCall& call) {
  return std::make_shared<Visit>(call.io, call.preset.as<Settings>(), call.request, call.handover_timeout,
                                 call.done);
}

std::string init_section(const InitAnswers& answers) {
  return fmt::format(
      "service:\n"
      "  kind: redis  # Tanist attaches to the server at node.address, and does not start it.\n"
      "  gateway: \"{}\"  # Clients connect here, and no failover loses what it acknowledges.\n"
      "  sentinel: \"{}\"  # Sentinel's clients ask here. The master's name is the cluster's.\n"
      "  # password_file: redis.password  # Redis's own password, which guards the gateway too.\n",
      to_text({answers.listen_host, kGatewayPort}), to_text({answers.listen_host, kSentinelPort}));
}

std::string init_client_step(const InitAnswers& answers) {
  return fmt::format(
      "Write, with any password in REDISCLI_AUTH: `redis-cli -h {} -p {} SET hello world`.\n"
      "   Give Sentinel clients port {} of each node, and the master's name {}.{}",
      answers.virtual_ip.empty() ? answers.hosts.front() : answers.virtual_ip, kGatewayPort, kSentinelPort,
      answers.cluster,
      answers.virtual_ip.empty() ? "" : " For the virtual IP, every redis.conf needs `bind *`.");
}

std::string init_step(const InitAnswers& answers) {
  return fmt::format(
      "In every redis.conf, `bind` the host's address too, and set `requirepass` and `masterauth`. Put that\n"
      "   password in each node's folder as redis.password, and uncomment service.password_file. With no\n"
      "   password, Redis needs `protected-mode no`, and anyone who reaches it can change its data.\n"
      "   Start Redis on port {} of {} as the primary, and on each other node as its replica. Then put\n"
      "   `replicaof 127.0.0.1 0` in a file that each redis.conf includes, so that a server that restarts\n"
      "   takes no writes.",
      answers.port, answers.first_node);
}

}  // namespace

PresetDescriptor descriptor() {
  return {.section = {.kind = Settings::kKind,
                      .keys = {"service.address", "service.user", "service.password_file", "service.gateway",
                               "service.synchronous", "service.sentinel", "service.sentinel_password_file",
                               "service.tls", "service.tls.ca_file", "service.tls.cert_file",
                               "service.tls.key_file", "service.tls.redis", "service.tls.clients",
                               "service.tls.client_certificates"},
                      .read = read_section,
                      .describe = describe_section},
          .defaults = Settings{},
          .settings_of = settings_of,
          .make_service = make_preset,
          .make_probe = [](asio::io_context& io,
                           const config::Preset& preset) { return make_probe(io, preset.as<Settings>()); },
          .make_remote_caller = [] { return StartRemoteCall(start_visit); },
          .make_front = make_front,
          .default_port = 6379,
          .init_section = init_section,
          .init_step = init_step,
          .init_client_step = init_client_step,
          .init_client_ports = {kGatewayPort, kSentinelPort}};
}

}  // namespace tanist::controller::redis
