#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/recipes/connecting.h"
#include "controller/failover/store/paths.h"
#include "controller/model/records.h"
#include "support/log.h"
#include "tanist/cache.h"

namespace tanist::cli::recipes {
namespace {

using Instances = std::vector<coordination::Instance>;

// The node whose promotion is confirmed, and the healthy standbys that follow it.
Instances cluster_instances(const controller::Paths& paths, const std::vector<coordination::Node>& znodes) {
  std::optional<controller::ClusterState> state;
  std::optional<controller::LockRecord> lock;
  std::vector<controller::NodeRecord> nodes;
  for (const coordination::Node& znode : znodes) {
    if (znode.path == paths.state) state = controller::decode<controller::ClusterState>(znode.data);
    if (znode.path == paths.lock) lock = controller::decode<controller::LockRecord>(znode.data);
    if (!znode.path.starts_with(paths.nodes + "/")) continue;
    if (auto node = controller::decode<controller::NodeRecord>(znode.data)) nodes.push_back(std::move(*node));
  }
  const bool serving = state && lock && state->serving && state->last && state->last->holder == lock->holder;
  Instances instances;
  for (const controller::NodeRecord& node : nodes) {
    const bool active = serving && node.role == controller::Role::active && node.identity == lock->holder;
    const bool standby = node.role == controller::Role::standby && node.following;
    if (!active && (!standby || node.health != healthcheck::State::healthy)) continue;
    coordination::Instance instance{.id = node.name(),
                                    .host = node.identity.address.host,
                                    .port = node.identity.address.port,
                                    .metadata = {{"role", std::string(controller::role_word(node.role))}}};
    if (active) instance.metadata["epoch"] = std::to_string(static_cast<std::int64_t>(state->epoch()));
    instances.insert(active ? instances.begin() : instances.end(), std::move(instance));
  }
  return instances;
}

std::string address_of(const coordination::Instance& instance) {
  return to_text(Endpoint{instance.host, instance.port});
}

std::string instances_as_json(const Instances& instances) {
  auto list = nlohmann::json::array();
  for (const coordination::Instance& instance : instances) {
    list.push_back({{"id", instance.id},
                    {"address", address_of(instance)},
                    {"host", instance.host},
                    {"port", instance.port},
                    {"weight", instance.weight},
                    {"metadata", instance.metadata}});
  }
  return list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string instances_as_lines(const Instances& instances) {
  std::string text;
  for (const coordination::Instance& instance : instances) {
    text += log::one_line(address_of(instance)) + "\t" + log::one_line(instance.id);
    for (const auto& [key, value] : instance.metadata)
      text += "\t" + log::one_line(fmt::format("{}={}", key, value));
    text += "\n";
  }
  return text;
}

// The instances that were registered under a name, and the nodes of the cluster that has it.
class Finder {
 public:
  Finder(coordination::Session& session, const ServiceRequest& request, const Mailbox::Task& on_change)
      : request_(request),
        paths_(request.name),
        service(
            session, request.name, [on_change](const Instances&) { on_change(); }, request.base_path),
        cluster(session, paths_.scope, [on_change](const coordination::Change&) { on_change(); }) {}

  [[nodiscard]] Instances instances() const {
    Instances found = cluster_instances(paths_, cluster.nodes());
    std::ranges::move(service.instances(), std::back_inserter(found));
    std::erase_if(found, [this](const coordination::Instance& instance) {
      return !std::ranges::includes(instance.metadata, request_.instance.metadata);
    });
    return found;
  }

  [[nodiscard]] std::string text(const Instances& found) const {
    if (request_.as_json) return instances_as_json(found);
    return instances_as_lines(found) + (request_.watch ? "\n" : "");
  }

 private:
  const ServiceRequest& request_;
  controller::Paths paths_;

 public:
  coordination::Discovery service;
  coordination::TreeCache cluster;
};

int watch_instances(const Ensemble& ensemble, const ServiceRequest& request) {
  Daemon daemon(ensemble);
  bool complete = false;
  std::optional<Instances> printed;
  std::optional<Finder> finder;
  const auto print = [&] {
    const Instances found = finder->instances();
    if (complete && std::exchange(printed, found) != found) print_now(finder->text(found));
  };
  finder.emplace(daemon.session(), request, daemon.waker(print));
  daemon.require(finder->service.ready(), "discover " + request.name, [&] {
    daemon.require(finder->cluster.ready(), "discover " + request.name, [&] {
      complete = true;
      print();
    });
  });
  daemon.run();
  return kExitOk;
}

}  // namespace

int run_discover(const Ensemble& ensemble, const ServiceRequest& request) {
  if (request.watch) return watch_instances(ensemble, request);
  const coordination::Options options = session_options(ensemble);
  coordination::Session session(options);
  Finder finder(session, request, [] {});
  await_connection(session, ensemble);
  value_of(finder.service.ready(options.patience).wait(), "discover " + request.name);
  value_of(finder.cluster.ready(options.patience).wait(), "discover " + request.name);
  print_now(finder.text(finder.instances()));
  return kExitOk;
}

}  // namespace tanist::cli::recipes
