#include "cli/init_text.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/members.h"
#include "config/settings.h"
#include "controller/presets/registry.h"

namespace tanist::cli {
namespace {

// Quoted whatever it holds, since YAML reads `null`, `010` and `::1` as something else.
std::string yaml_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

std::uint16_t service_port(const InitRequest& request) {
  if (request.port != 0) return request.port;
  return controller::find_preset(request.service)->default_port;
}

controller::InitAnswers answers_of(const InitRequest& request, const std::vector<PlannedHost>& hosts) {
  return {.first_node = hosts.front().name,
          .port = service_port(request),
          .data_dir = request.data_dir,
          .quoted_data_dir = yaml_text(request.data_dir),
          .quoted_bin_dir = yaml_text(request.bin_dir)};
}

std::string status_address(const PlannedHost& host) {
  return to_text({host.host, config::Status().listen.port});
}

std::string service_section(const InitRequest& request, const std::vector<PlannedHost>& hosts) {
  if (const auto* preset = controller::find_preset(request.service))
    return preset->init_section(answers_of(request, hosts));
  return fmt::format(
      "# These run a systemd unit on one host at a time. Replace them with what your service needs.\n"
      "hooks:\n"
      "  promote: systemctl start {0}.service\n"
      "  demote: systemctl stop {0}.service\n"
      "  kill: systemctl kill --signal=KILL {0}.service\n"
      "  role: |  # A unit that is still stopping may take writes.\n"
      "    case $(systemctl is-active {0}.service) in\n"
      "      inactive | failed) echo standby ;;\n"
      "      active | activating | deactivating | reloading) echo active ;;\n"
      "    esac\n"
      "  # follow: ./follow.sh \"$TANIST_ACTIVE_HOST\" \"$TANIST_ACTIVE_PORT\"\n"
      "  # position: ./offset.sh\n"
      "health:\n"
      "  checks:  # A standby must pass them too.\n"
      "    - command: \"! systemctl is-failed --quiet {0}.service\"\n",
      request.cluster);
}

bool stands_alone(const InitRequest& request, const std::vector<PlannedHost>& hosts) {
  return request.connect.empty() && hosts.size() == 1 && is_loopback(hosts.front().host);
}

std::string coordination_section(const InitRequest& request, const std::vector<PlannedHost>& hosts,
                                 std::size_t index) {
  if (stands_alone(request, hosts)) return "";
  std::string text =
      "coordination:\n"
      "  session_timeout: 4s  # How long a silent host is waited for. Keep it the same everywhere.\n"
      "  auth: {user: tanist, password_file: znodes-password}  # Only this login may change the cluster's "
      "znodes.\n";
  if (!request.connect.empty()) return text + fmt::format("  connect: {}\n", yaml_text(request.connect));
  text += fmt::format(
      "  ensemble:\n    id: {}\n    secret_file: members-secret  # Members prove to each other that they "
      "know it.\n    members:\n",
      index + 1);
  for (std::size_t id = 1; id <= hosts.size(); ++id)
    text += fmt::format("      - {{id: {}, host: {}}}\n", id, yaml_text(hosts[id - 1].host));
  return text;
}

std::string service_step(const InitRequest& request, const std::vector<PlannedHost>& hosts) {
  if (const auto* preset = controller::find_preset(request.service))
    return preset->init_step(answers_of(request, hosts));
  return "Edit the hooks and the health check in each tanist.yaml: see docs/hooks.md. The service must not\n"
         "   become active by itself when its host boots. Under tanist.service, these hooks need a polkit\n"
         "   rule: see docs/installing.md.";
}

}  // namespace

std::string config_text(const InitRequest& request, const std::vector<PlannedHost>& hosts,
                        std::size_t index) {
  const PlannedHost& self = hosts[index];
  const std::string coordination = coordination_section(request, hosts, index);
  if (self.witness) {
    return fmt::format(
        "# The witness of cluster {}: a vote, with no service. Run it with `tanist serve`.\n{}",
        request.cluster, coordination);
  }
  return fmt::format(
      "# Run it with `tanist run`. `tanist check --print` shows what it means, defaults included.\n"
      "cluster: {}\n"
      "node:\n"
      "  name: {}\n"
      "  address: {}  # Where clients and standbys reach the service.\n"
      "status:\n"
      "  listen: {}  # For load balancers, the status page and the other nodes.\n"
      "  token_file: token  # Guards failover and pause. Every node has the same.\n"
      "{}{}",
      yaml_text(request.cluster), yaml_text(self.name),
      yaml_text(to_text({self.host, service_port(request)})), yaml_text(status_address(self)),
      service_section(request, hosts), coordination);
}

std::vector<std::string> secret_files(const InitRequest& request, const std::vector<PlannedHost>& hosts,
                                      std::size_t index) {
  std::vector<std::string> names;
  if (!hosts[index].witness) names.emplace_back("token");
  if (stands_alone(request, hosts)) return names;
  names.emplace_back("znodes-password");
  if (request.connect.empty()) names.emplace_back("members-secret");
  return names;
}

std::string next_steps(const InitRequest& request, const std::vector<PlannedHost>& hosts) {
  std::vector<std::string> steps = {service_step(request, hosts)};
  if (!stands_alone(request, hosts)) {
    std::string ports = fmt::format("{} and {}", config::Status().listen.port, service_port(request));
    if (request.connect.empty())
      ports = fmt::format("{}, {}, {}", config::kDefaultClientPort, config::kDefaultPeerPort, ports);
    steps.push_back(fmt::format("Let the hosts reach each other on TCP ports {}.", ports));
  }
  steps.emplace_back(
      "Copy each folder to its host. There, as root: `install -m 640 -g tanist FOLDER/* /etc/tanist/`.");
  steps.emplace_back(
      "On each node, run `systemctl enable --now tanist`, or without the package, `tanist run -c FILE`.");
  if (hosts.back().witness)
    steps.push_back(fmt::format(
        "On {}, run `systemctl enable --now tanist-witness`, or `tanist serve -c FILE`.", hosts.back().name));
  steps.push_back(fmt::format("Ask `tanist doctor -c /etc/tanist/tanist.yaml`, or open http://{}/.",
                              status_address(hosts.front())));
  std::string text = "Next:\n";
  for (std::size_t number = 1; number <= steps.size(); ++number)
    text += fmt::format("{}. {}\n", number, steps[number - 1]);
  return text;
}

}  // namespace tanist::cli
