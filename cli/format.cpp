#include <algorithm>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/blocking_session.h"
#include "cli/commands.h"
#include "cli/tls/certificates.h"
#include "config/load.h"
#include "config/text.h"
#include "controller/failover/store/paths.h"
#include "controller/sidecar/catalog.h"
#include "controller/sidecar/login.h"
#include "coordination/client/client.h"
#include "coordination/server/server.h"

namespace tanist::cli {
namespace {

constexpr Duration kExpiryPollInterval = 100ms;
constexpr int kMostFormatAttempts = 5;
constexpr std::size_t kMostFormattedZnodes = 1000;

struct Survey {
  std::vector<std::string> znodes;  // Parents come before their children.
  std::vector<std::string> live;
};

Survey survey_cluster(BlockingSession& session, const controller::Paths& paths) {
  session.ask(wire::Sync{});
  Survey survey;
  for (std::vector<std::string> unread{paths.scope}; !unread.empty();) {
    const std::string path = std::move(unread.back());
    unread.pop_back();
    const wire::Reply reply = session.ask(wire::GetChildren{path});
    if (reply.error == wire::Error::no_node) continue;
    if (reply.error != wire::Error::ok)
      throw std::runtime_error(fmt::format("cannot list {}: {}", path, wire::to_text(reply.error)));
    survey.znodes.push_back(path);
    if (path == paths.lock) survey.live.emplace_back("the lock");
    for (const std::string& child : reply.children) {
      if (path == paths.nodes) survey.live.push_back("node " + child);
      if (path != paths.nodes) unread.push_back(fmt::format("{}/{}", path, child));
    }
    if (survey.znodes.size() + unread.size() > kMostFormattedZnodes) {
      throw std::runtime_error(fmt::format("{} holds over {} znodes, far more than Tanist makes", paths.scope,
                                           kMostFormattedZnodes));
    }
  }
  std::ranges::sort(survey.live);
  return survey;
}

// Returns how many it deleted. The multi names no node and no lock, so one that appears after the survey
// leaves its parent not empty, and nothing is deleted.
std::size_t clear_cluster(BlockingSession& session, const controller::Paths& paths, Duration expiry_wait) {
  const Instant give_up_at = Clock::now() + expiry_wait;
  for (int attempts = 0;;) {
    const Survey survey = survey_cluster(session, paths);
    if (survey.znodes.empty()) return 0;
    if (!survey.live.empty() && Clock::now() < give_up_at) {
      std::this_thread::sleep_for(kExpiryPollInterval);
      continue;
    }
    if (!survey.live.empty()) {
      throw std::runtime_error(fmt::format(
          "nothing was cleared, because these are live: {}. Stop every sidecar, and let its session end",
          fmt::join(survey.live, ", ")));
    }
    wire::Multi deletes;
    for (std::size_t i = survey.znodes.size(); i-- > 0;)
      deletes.steps.emplace_back(wire::Delete{survey.znodes[i]});
    const wire::Error error = session.ask(std::move(deletes)).error;
    if (error == wire::Error::ok) return survey.znodes.size();
    const bool raced = error == wire::Error::not_empty || error == wire::Error::no_node;
    if (!raced || ++attempts == kMostFormatAttempts)
      throw std::runtime_error(fmt::format("nothing was cleared: {}", wire::to_text(error)));
  }
}

std::size_t clear_at(const std::vector<Endpoint>& hosts, const config::Settings& settings,
                     Duration expiry_wait = {}) {
  std::string silence = "no member of the ensemble answers with a quorum at";
  for (const Endpoint& host : hosts) silence += " " + to_text(host);
  if (settings.coordination.ensemble)
    silence += ": while the sidecars are stopped, run most members with `tanist serve -c FILE`";
  BlockingSession session(
      controller::with_login(
          {.hosts = hosts, .chroot = settings.coordination.chroot, .on_tls_failure = print_tls_failure},
          settings),
      silence);
  return clear_cluster(session, controller::Paths(settings.cluster), expiry_wait);
}

// Such a member has no fixed port and runs only inside its sidecar, so we run it ourselves.
std::size_t clear_embedded(const server::Settings& member, const config::Settings& settings) {
  struct stat directory{};
  if (stat(member.data_dir.c_str(), &directory) != 0) {
    if (errno == ENOENT) return 0;
    throw std::system_error(errno, std::generic_category(), member.data_dir);
  }
  if (directory.st_uid != geteuid()) {
    throw std::runtime_error(fmt::format(
        "run this as the owner of {}, or the sidecar may be unable to use the files that it leaves",
        member.data_dir));
  }
  std::optional<server::Server> server;
  try {
    server.emplace(
        member, [](const std::string& cause) { fmt::print(stderr, "tanist: {}\n", log::one_line(cause)); });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("nothing was cleared; if node {} is live, stop it first: {}",
                                         settings.node.name, error.what()));
  }
  // The session of a sidecar that crashed can run out only while its member runs.
  return clear_at({{member.client_listen.host, server->client_port()}}, settings,
                  2 * settings.coordination.session_timeout + kEnsembleTimeout);
}

std::size_t clear_configured(const config::Settings& settings) {
  const std::optional<server::Settings>& ensemble = settings.coordination.ensemble;
  if (!ensemble) return clear_at(settings.coordination.connect, settings);
  if (ensemble->client_listen.port == 0) return clear_embedded(*ensemble, settings);
  std::vector<Endpoint> hosts(ensemble->members.size());
  std::ranges::transform(ensemble->members, hosts.begin(), &server::MemberAddress::client);
  return clear_at(hosts, settings);
}

bool operator_agrees(const std::string& scope) {
  fmt::print(stderr, "Delete {} and all under it? [y/N] ", scope);
  std::string line;
  std::getline(std::cin, line);
  const std::string answer = config::lowered(config::trimmed(line));
  return answer == "y" || answer == "yes";
}

}  // namespace

int run_format(const std::string& config_file, bool confirmed) {
  const auto [settings, problems] = config::load_sidecar(config_file, controller::catalog());
  fmt::print(stderr, "{}", problems);
  if (!settings) return kExitInvalid;
  const std::string scope = settings->coordination.chroot + controller::Paths(settings->cluster).scope;
  if (!confirmed && isatty(STDIN_FILENO) == 0) {
    fmt::print(stderr, "tanist: there is no terminal to ask on, so add --yes to delete {}\n", scope);
    return kExitInvalid;
  }
  if (!confirmed && !operator_agrees(scope)) throw std::runtime_error("nothing was cleared");
  if (const std::size_t cleared = clear_configured(*settings); cleared > 0) {
    fmt::print("Cleared {} ({} znodes).\n", scope, cleared);
  } else {
    fmt::print("There is nothing at {}.\n", scope);
  }
  fmt::print("The epoch is not reset: each node keeps it, and the last active, in its state directory.\n");
  return kExitOk;
}

}  // namespace tanist::cli
