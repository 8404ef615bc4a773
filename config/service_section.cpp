#include <fmt/core.h>
#include <sys/un.h>

#include "config/sections.h"
#include "config/text.h"
#include "config/values.h"

// How the service is driven: by a preset, by hooks, or by both.
namespace tanist::config {
namespace {

constexpr std::size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;

Redis read_redis(const Field& service, const Endpoint& node_address) {
  Redis redis{.address = node_address};
  const Field address = service["address"];
  if (contains(address.raw_text(), "/") && !contains(address.raw_text(), ":")) {
    redis.unix_socket = read_path(address).value_or("");
    if (redis.unix_socket.size() > kLongestSocketPath) {
      address.refuse(fmt::format("is a socket's path of over {} bytes", kLongestSocketPath),
                     "move the socket to a shorter path");
    }
  } else {
    redis.address = read_address(address).value_or(node_address);
  }
  redis.user = service["user"].word().value_or("");
  redis.password = read_secret(service["password_file"]).value_or("");
  return redis;
}

void refuse_keys(const Field& service, std::initializer_list<std::string_view> keys, std::string_view kind) {
  for (const std::string_view key : keys) {
    if (service[key]) service[key].refuse(fmt::format("is not a setting of {}", kind), "remove it");
  }
}

}  // namespace

std::optional<Preset> read_service(const Field& service, const Endpoint& node_address) {
  if (!service) return std::nullopt;
  const auto written = service["kind"].word();
  const std::string kind = lowered(written.value_or(""));
  if (written && kind != "redis" && kind != "postgresql") {
    service["kind"].refuse(fmt::format("is {}, for which there is no preset", in_quotes(*written)),
                           "write redis or postgresql, or use hooks in place of the service section");
    return std::nullopt;
  }
  service.check_keys();
  service["kind"].require("write kind: redis or kind: postgresql");
  if (!written) return std::nullopt;
  if (kind == "postgresql") {
    refuse_keys(service, {"address"}, kind);
    return read_postgresql(service, node_address);
  }
  refuse_keys(service,
              {"data_dir", "bin_dir", "config_file", "port", "synchronous", "reclone", "replication_user",
               "replication_password_file", "sslmode", "ca_file", "clone_command", "clone_from"},
              kind);
  return read_redis(service, node_address);
}

Hooks read_hooks(const Field& hooks, bool has_preset) {
  hooks.check_keys();
  if (!has_preset) {
    hooks["promote"].require("write the command that makes the service active, or add a service section");
    hooks["demote"].require("write the command that makes the service stop taking writes");
  }
  const auto hook = [&](std::string_view name) {
    return read_command(hooks[name], MissingProgram::refuse_argv);
  };
  return {
      .timeout = read_duration(hooks["timeout"], kShortestCommandTimeout, kLongestCommandTimeout)
                     .value_or(Hooks{}.timeout),
      .promote = hook("promote"),
      .demote = hook("demote"),
      .kill = hook("kill"),
      .follow = hook("follow"),
      .role = hook("role"),
      .position = hook("position"),
      .notify = hook("notify"),
  };
}

}  // namespace tanist::config
