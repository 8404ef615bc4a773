#include "cli/replace.h"

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/invoking_user.h"
#include "cli/named_host.h"
#include "cli/roster_changes.h"
#include "config/load.h"
#include "config/members.h"
#include "config/sibling.h"
#include "config/text.h"
#include "config/values.h"
#include "controller/api/status_client.h"
#include "controller/sidecar/catalog.h"
#include "controller/sidecar/login.h"
#include "support/log.h"
#include "support/replace_file.h"

namespace tanist::cli {
namespace {

constexpr std::size_t kLargestCopiedFile = 1 << 20;

template <typename... Args>
[[noreturn]] void refuse_replacement(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error("nothing changed: " + fmt::format(format, std::forward<Args>(args)...));
}

std::optional<server::MemberAddress> member_on(const server::Roster& members, const std::string& host) {
  const auto is_there = [&](const server::MemberAddress& member) {
    return config::same_socket(member.peer, {host, member.peer.port});
  };
  if (std::ranges::count_if(members, is_there) > 1)
    refuse_replacement("{} has several members: change them with `tanist members`", host);
  const auto found = std::ranges::find_if(members, is_there);
  return found == members.end() ? std::nullopt : std::optional(*found);
}

struct Replacement {
  server::MemberAddress dead;
  server::MemberAddress fresh;  // The same, unless it moves.
  bool should_vote = true;
};

// It may find the new host listed already, by a run that was cut short.
Replacement plan_replacement(const server::Settings& own, const server::Roster& members,
                             const NamedHost& dead, const NamedHost& fresh) {
  const auto old_member = member_on(members, dead.host);
  const auto new_member = member_on(members, fresh.host);
  if (!old_member && !new_member)
    refuse_replacement("no member is at {}: `tanist members list` shows where they are", dead.host);
  if (old_member && new_member && old_member->id != new_member->id)
    refuse_replacement("{} has member {} already", fresh.host, new_member->id);
  if (is_loopback(fresh.host) != is_loopback(own.own_peer_host()))
    refuse_replacement("{} and {} cannot reach each other, since one is on loopback", own.own_peer_host(),
                       fresh.host);

  Replacement plan{.dead = old_member ? *old_member : *new_member};
  plan.fresh = plan.dead;
  // One that observes only since `tanist survive` is a voter in the file.
  const auto listed = std::ranges::find(own.members, plan.dead.id, &server::MemberAddress::id);
  plan.should_vote = !plan.dead.observer || listed == own.members.end() || !listed->observer;
  if (new_member) return plan;
  // The dead host could come back, and must not then pass for the new one.
  const int highest = std::max(members.back().id, own.members.back().id);
  if (highest == config::kHighestMemberId) refuse_replacement("every member id has been used");
  plan.fresh.id = static_cast<std::uint8_t>(highest + 1);
  plan.fresh.peer.host = plan.fresh.client.host = fresh.host;
  plan.fresh.observer = true;
  return plan;
}

void require_gone(const controller::FetchedStatus& cluster, const Replacement& plan,
                  const std::string& name) {
  const auto member = std::ranges::find(cluster.ensemble, plan.dead.id, &controller::MemberState::id);
  if (member == cluster.ensemble.end()) refuse_replacement("the members are changing: try again");
  if (member->mode != "unreachable")
    refuse_replacement("the member at {} still runs: stop it first", to_text(member->address));
  if (std::ranges::count(cluster.status.nodes, name, &controller::NodeStatus::node) > 0)
    refuse_replacement(
        "node {} is in the cluster: if it has only just died, wait until its session has ended", name);
}

server::Roster roster_after(server::Roster members, const Replacement& plan) {
  std::erase_if(members, [&](const server::MemberAddress& member) { return member.id == plan.dead.id; });
  members.push_back(plan.fresh);
  members.back().observer = !plan.should_vote;
  std::ranges::sort(members, {}, &server::MemberAddress::id);
  return members;
}

void fill_folder(const std::filesystem::path& folder, const std::filesystem::path& config_file,
                 const config::Sibling& sibling, bool witness) {
  replace_file(folder / (witness ? "witness.yaml" : "tanist.yaml"), sibling.text, {.mode = 0644});
  for (const std::string& name : sibling.shared_files) {
    const config::FileText file = config::read_file(config_file.parent_path() / name, kLargestCopiedFile);
    if (!file.failure.empty()) refuse_replacement("{} cannot be read: {}", name, file.failure);
    replace_file(folder / name, file.text);
  }
}

// Voters come and go one at a time, so the newcomer starts as an observer. It gets its vote at once if the
// voters that run would still be a majority.
server::VersionedRoster swap_members(BlockingSession& session, server::VersionedRoster roster,
                                     const Replacement& plan, const controller::FetchedStatus& cluster) {
  if (plan.fresh.id != plan.dead.id) {
    roster = change_roster(session, roster,
                           {.joining = to_text(plan.fresh), .leaving = std::to_string(plan.dead.id)});
  }
  const auto running = std::ranges::count_if(cluster.ensemble, [](const controller::MemberState& member) {
    return member.serves() && !member.observer;
  });
  const bool majority = static_cast<std::size_t>(running) * 2 > server::count_voters(roster.members) + 1;
  if (!plan.fresh.observer || !plan.should_vote || !majority) return roster;
  server::MemberAddress voter = plan.fresh;
  voter.observer = false;
  return change_roster(session, roster, {.joining = to_text(voter)});
}

// The new host has another name, so the old one would be awaited for ever.
void forget_node(const config::Status& sidecar, const std::string& node) {
  const controller::OperatorReply reply = controller::post_request(
      sidecar,
      controller::DirectiveRequest{controller::DirectiveRequest::Kind::forget, node, invoking_user()});
  fmt::print("\n{}{}\n", log::one_line(reply.reason),
             reply.done ? "" : " Run `tanist forget` with the old node's name.");
}

void print_remaining_steps(const std::filesystem::path& folder, const config::Sibling& sibling,
                           const NamedHost& fresh, bool witness, bool lacks_vote) {
  std::vector<std::string> steps = {"Keep the old host off, or take Tanist off it."};
  if (!witness)
    steps.push_back(
        fmt::format("On {}, set the service up as a standby, with any scripts that it needs.", fresh.host));
  if (!sibling.own_files.empty())
    steps.push_back(fmt::format("Give that host its own {}.", fmt::join(sibling.own_files, ", ")));
  steps.push_back(
      fmt::format("Copy the folder to {}. There, as root: `install -m 640 -g tanist {}/* /etc/tanist/`.",
                  fresh.host, fresh.node()));
  steps.push_back(fmt::format("There, run `systemctl enable --now tanist{}`.", witness ? "-witness" : ""));
  if (lacks_vote) {
    steps.push_back(fmt::format("There, give its member a vote: `tanist members add -c /etc/tanist/{}.yaml`.",
                                witness ? "witness" : "tanist"));
  }
  // Nothing records which hosts are witnesses.
  fmt::print("\nWrote {}/, for {}.\n\nNext:\n", log::one_line(folder.string()),
             witness ? "a witness" : "a node. For a witness, delete it and run this again with --witness");
  for (std::size_t number = 1; number <= steps.size(); ++number)
    fmt::print("{}. {}\n", number, log::one_line(steps[number - 1]));
}

}  // namespace

int run_replace(const std::string& config_file, const ReplaceRequest& request) {
  const auto [settings, problems] = config::load_sidecar(config_file, controller::catalog());
  fmt::print(stderr, "{}", problems);
  if (!settings) return kExitInvalid;
  const config::Coordination& coordination = settings->coordination;
  if (!coordination.ensemble || coordination.ensemble->standalone())
    refuse_replacement(
        "this node shares no bundled ensemble: copy its file to the new host, and edit `node`");
  const NamedHost dead = read_named_host(request.dead);
  NamedHost fresh = request.replacement.empty() ? dead : read_named_host(request.replacement);
  if (!fresh.name) fresh.name = dead.name;
  if (!config::is_name(fresh.node()))
    refuse_replacement("{} cannot be a node's name: write NAME={}", config::in_quotes(fresh.node()),
                       fresh.host);

  const controller::FetchedStatus cluster = controller::fetch_cluster(settings->status);
  if (!cluster.status.connected)
    refuse_replacement(
        "the ensemble has no majority: bring one back, or as a last resort, see `tanist survive`");
  BlockingSession session =
      reach_members(*coordination.ensemble, controller::digest_logins(coordination.logins));
  server::VersionedRoster roster = fetch_roster(session);
  const Replacement plan = plan_replacement(*coordination.ensemble, roster.members, dead, fresh);
  for (const std::string& name : {dead.node(), fresh.node()}) require_gone(cluster, plan, name);
  const config::Sibling sibling = config::derive_sibling(
      config_file, *settings,
      {fresh.node(), plan.fresh.id, roster_after(roster.members, plan), request.witness});

  const auto folder = (std::filesystem::path(request.directory) / fresh.node()).lexically_normal();
  if (!std::filesystem::create_directories(folder))
    refuse_replacement("the folder {}/ exists already: move it, or write elsewhere with -o", folder.string());
  absl::Cleanup take_back = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  };
  fill_folder(folder, config_file, sibling, request.witness);
  roster = swap_members(session, roster, plan, cluster);
  std::move(take_back).Cancel();

  print_roster(roster);
  if (!request.witness && dead.node() != fresh.node()) forget_node(settings->status, dead.node());
  print_remaining_steps(folder, sibling, fresh, request.witness,
                        plan.should_vote && member_on(roster.members, fresh.host)->observer);
  return kExitOk;
}

}  // namespace tanist::cli
