#include "cli/init.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/init_text.h"
#include "cli/named_host.h"
#include "config/members.h"
#include "config/text.h"
#include "config/values.h"
#include "controller/presets/registry.h"
#include "support/secrets.h"

namespace tanist::cli {
namespace {

constexpr std::size_t kMostPlannedHosts = 63;
constexpr std::size_t kSecretBytes = 32;

class InitRefusal : public std::invalid_argument {
 public:
  template <typename... Args>
  explicit InitRefusal(fmt::format_string<Args...> format, Args&&... args)
      : std::invalid_argument(fmt::format(format, std::forward<Args>(args)...)) {}
};

void require_name(const std::string& name) {
  if (config::is_name(name)) return;
  throw InitRefusal("{} is not a name: use ASCII letters, digits, _, - and dots, with no - or dot first",
                    config::in_quotes(name));
}

PlannedHost plan_host(const std::string& argument, bool witness) {
  const NamedHost named = read_named_host(argument);
  if (!named.name && !config::is_name(named.host))
    throw InitRefusal("{0} cannot be a node's name too: write NAME={0}", named.host);
  require_name(named.node());
  return {named.node(), named.host, witness};
}

void check_votes(const InitRequest& request, std::size_t hosts) {
  if (!request.connect.empty() || hosts % 2 == 1) return;
  throw InitRefusal("{} votes survive no more failures than {}: {}", hosts, hosts - 1,
                    request.witness.empty() ? "add --witness HOST for one more, or --connect to a ZooKeeper"
                                            : "leave --witness out");
}

std::vector<PlannedHost> plan_hosts(const InitRequest& request) {
  if (request.hosts.size() > kMostPlannedHosts) throw InitRefusal("name at most {} hosts", kMostPlannedHosts);
  std::vector<PlannedHost> hosts;
  hosts.reserve(request.hosts.size() + 1);
  for (const std::string& argument : request.hosts) hosts.push_back(plan_host(argument, false));
  if (!request.witness.empty()) hosts.push_back(plan_host(request.witness, true));
  for (auto one = hosts.begin(); one != hosts.end(); ++one) {
    for (auto other = hosts.begin(); other != one; ++other) {
      if (one->name == other->name) throw InitRefusal("{} is named twice", one->name);
      if (config::same_socket({one->host, 1}, {other->host, 1}))
        throw InitRefusal("{} is named twice", one->host);
    }
    if (is_loopback(one->host) != is_loopback(hosts.front().host))
      throw InitRefusal("{} and {} cannot reach each other, since one is on loopback", hosts.front().host,
                        one->host);
  }
  check_votes(request, hosts.size());
  return hosts;
}

void check_options(const InitRequest& request) {
  require_name(request.cluster);
  const auto* preset = controller::find_preset(request.service);
  if (preset != nullptr && !request.unit.empty()) throw InitRefusal("--unit is only for --service custom");
  if (!request.unit.empty() && !config::unit_named(request.unit))
    throw InitRefusal("{} is not the name of a unit", config::in_quotes(request.unit));
  const auto is_ours = [&](std::uint16_t port) {
    return (preset != nullptr && std::ranges::count(preset->init_client_ports, port) > 0) ||
           (request.connect.empty() &&
            (port == config::kDefaultClientPort || port == config::kDefaultPeerPort));
  };
  if (is_ours(request.port))
    throw InitRefusal("Tanist itself listens on port {}: choose another, and edit the files", request.port);
  if (service_port(request) == request.status_port || is_ours(request.status_port))
    throw InitRefusal("Tanist itself listens on port {}: choose another with --status-port",
                      request.status_port);
  for (const std::string& path : {request.data_dir, request.bin_dir}) {
    if (!path.empty() && (!path.starts_with('/') || log::one_line(path) != path))
      throw InitRefusal("{} is not an absolute path", config::in_quotes(path));
  }
  if (request.connect.empty()) return;
  const std::string_view servers = std::string_view(request.connect).substr(0, request.connect.find('/'));
  const bool listed = std::ranges::all_of(config::split(servers, ','), [](std::string_view server) {
    return config::parse_address(server, config::kDefaultClientPort).has_value();
  });
  if (!listed || !config::is_chroot(std::string_view(request.connect).substr(servers.size())) ||
      log::one_line(request.connect) != request.connect) {
    throw InitRefusal("--connect is {}: write it like zk1:2181,zk2:2181,zk3:2181/optional/chroot",
                      config::in_quotes(request.connect));
  }
}

void find_data_dir(InitRequest& request) {
  const auto* preset = controller::find_preset(request.service);
  if (preset == nullptr || preset->init_data_dir == nullptr || !request.data_dir.empty()) return;
  request.data_dir = preset->init_data_dir(request.bin_dir);
  if (request.data_dir.empty())
    throw InitRefusal("found no {} server here: run this on a node that has one, or give --data-dir",
                      request.service);
}

void check_virtual_ips(const InitRequest& request, const std::vector<PlannedHost>& hosts) {
  std::vector<std::string> taken;
  std::ranges::transform(hosts, std::back_inserter(taken), &PlannedHost::host);
  for (const std::string& text : request.virtual_ips) {
    const auto ip = config::parse_ip_and_prefix(text);
    if (!ip)
      throw InitRefusal("{} is not an IP address: write one like 10.0.0.100/24", config::in_quotes(text));
    if (is_wildcard(ip->first) || is_loopback(ip->first) || std::ranges::count(taken, ip->first) > 0)
      throw InitRefusal("{} cannot move from host to host: choose an unused address in their subnet",
                        ip->first);
    taken.push_back(ip->first);
  }
}

void write_new_file(const std::filesystem::path& path, const std::string& text, mode_t mode) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  errno = file < 0 ? errno : ENOSPC;  // A short write sets none.
  const bool written = file >= 0 && ::write(file, text.data(), text.size()) == std::ssize(text);
  if (file < 0 || ::close(file) != 0 || !written)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

// All the folders, or none.
std::vector<std::filesystem::path> write_folders(const InitRequest& request,
                                                 const std::vector<PlannedHost>& hosts) {
  const std::string secret = to_hex(random_bytes(kSecretBytes)) + '\n';
  std::vector<std::filesystem::path> made;
  std::error_code ignored;  // The first mkdir says what is wrong.
  std::filesystem::create_directories(request.directory, ignored);
  try {
    for (std::size_t index = 0; index < hosts.size(); ++index) {
      const auto folder = (std::filesystem::path(request.directory) / hosts[index].name).lexically_normal();
      if (::mkdir(folder.c_str(), 0755) != 0)
        throw std::system_error(errno, std::generic_category(),
                                "wrote nothing, since it cannot create " + folder.string());
      made.push_back(folder);
      const char* config = hosts[index].witness ? "witness.yaml" : "tanist.yaml";
      write_new_file(folder / config, config_text(request, hosts, index), 0644);
      write_new_file(folder / kSecretFileName, secret, 0600);
    }
  } catch (const std::system_error&) {
    for (const auto& folder : made) std::filesystem::remove_all(folder, ignored);
    throw;
  }
  return made;
}

}  // namespace

int run_init(InitRequest request) {
  std::vector<PlannedHost> hosts;
  try {
    check_options(request);
    find_data_dir(request);
    hosts = plan_hosts(request);
    check_virtual_ips(request, hosts);
  } catch (const std::invalid_argument& refusal) {
    fmt::print(stderr, "tanist: {}\n", log::one_line(refusal.what()));
    return kExitInvalid;
  }
  for (const auto& folder : write_folders(request, hosts))
    fmt::print("Wrote {}/\n", log::one_line(folder.string()));
  fmt::print("\n{}", next_steps(request, hosts));
  return kExitOk;
}

}  // namespace tanist::cli
