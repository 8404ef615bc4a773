#include "cli/members.h"

#include <algorithm>
#include <stdexcept>
#include <thread>

#include <fmt/core.h>

#include "cli/blocking_session.h"
#include "cli/commands.h"
#include "cli/tls/certificates.h"
#include "config/load.h"
#include "coordination/server/roster.h"

namespace tanist::cli {
namespace {

constexpr Duration kChangeRetryPause = 200ms;

// The member that comes or goes is asked only if there is no other, since it may not be serving.
BlockingSession reach_members(const server::Settings& settings, const MembersRequest& request, int subject) {
  client::Options options{.tls = settings.client_tls.for_calls(), .on_tls_failure = print_tls_failure};
  for (const server::MemberAddress& member : settings.members) {
    if (member.id == subject && settings.members.size() > 1) continue;
    // A zoo.cfg with clientPort tells only its own member's port, which is commonly everyone's.
    options.hosts.push_back(member.client.port != 0
                                ? member.reachable_client()
                                : Endpoint{member.peer.host, settings.client_listen.port});
  }
  if (!request.login_file.empty()) options.logins.push_back(read_login(request.login_file));
  std::string silence = "no member of the ensemble answers with a quorum at";
  for (const Endpoint& host : options.hosts) silence += " " + to_text(host);
  return {options, silence};
}

server::VersionedRoster roster_from(const wire::Reply& reply) {
  if (reply.error != wire::Error::ok)
    throw std::runtime_error(fmt::format("the members cannot be read: {}", to_text(reply.error)));
  const auto roster = server::parse_roster(reply.data.value_or(""));
  if (!roster) throw std::runtime_error("/zookeeper/config does not hold a list of members");
  if (roster->members.empty())
    throw std::runtime_error(
        "the server is standalone: set reconfig, or standaloneEnabled=false, to let it grow");
  return *roster;
}

server::VersionedRoster fetch_roster(BlockingSession& session) {
  session.ask(wire::Sync{});
  return roster_from(session.ask(wire::GetConfig{}));
}

void print_roster(const server::VersionedRoster& roster) {
  std::size_t width = std::string_view("PEERS").size();
  for (const server::MemberAddress& member : roster.members)
    width = std::max(width, to_text(member.peer).size());
  fmt::print("{:<3}  {:<8}  {:<{}}  CLIENTS\n", "ID", "ROLE", "PEERS", width);
  for (const server::MemberAddress& member : roster.members) {
    fmt::print("{:<3}  {:<8}  {:<{}}  {}\n", member.id, member.observer ? "observer" : "voter",
               to_text(member.peer), width,
               member.client.port == 0 ? "-" : to_text(member.reachable_client()));
  }
  fmt::print("Version {:x}.\n", roster.version);
}

std::string explain_refusal(wire::Error error) {
  switch (error) {
    case wire::Error::reconfig_disabled:
      return "set coordination.ensemble.reconfig, or reconfigEnabled, on every member, and restart them in "
             "turn";
    case wire::Error::no_auth:
      return "that needs WRITE on /zookeeper/config: give --login-file with the super user's USER:PASSWORD";
    case wire::Error::new_config_no_quorum:
      return "most of the voters would be absent or behind: start them, and wait until they have caught up";
    case wire::Error::bad_version:
    case wire::Error::reconfig_in_progress:
      return "another change came between: look at `tanist members list`, and try again";
    case wire::Error::bad_arguments:
      return "two voters must remain, unless standaloneEnabled=false; the leader's log has any other cause";
    default:
      return std::string(to_text(error));
  }
}

server::VersionedRoster change_roster(BlockingSession& session, const server::VersionedRoster& roster,
                                      wire::Reconfig change) {
  const std::string problem = server::amend(roster.members, change, 1).problem;
  if (!problem.empty()) throw std::runtime_error("nothing changed: " + problem);
  change.config_version = roster.version;
  // A member that has just been started needs a moment to catch up.
  wire::Reply reply = session.ask(change);
  for (Duration waited{}; reply.error == wire::Error::new_config_no_quorum && waited < kEnsembleTimeout;
       waited += kChangeRetryPause) {
    std::this_thread::sleep_for(kChangeRetryPause);
    reply = session.ask(change);
  }
  if (reply.error != wire::Error::ok)
    throw std::runtime_error("nothing changed: " + explain_refusal(reply.error));
  return roster_from(reply);
}

const server::MemberAddress& member_in(const server::Roster& members, int id, std::string_view place) {
  const auto found = std::ranges::find(members, id, &server::MemberAddress::id);
  if (found == members.end())
    throw std::runtime_error(fmt::format("nothing changed: there is no member {} in {}", id, place));
  return *found;
}

}  // namespace

int run_members(const std::string& config_file, const MembersRequest& request) {
  const auto [settings, problems] = config::load_member(config_file);
  fmt::print(stderr, "{}", problems);
  if (!settings) return kExitInvalid;
  const server::Settings& own = settings->server;
  const bool adds = request.action == MembersRequest::Action::add;
  const int subject = adds && request.id == 0 ? own.id : request.id;
  wire::Reconfig change;
  if (adds) change.joining = to_text(member_in(own.members, subject, config_file));

  BlockingSession session = reach_members(own, request, subject);
  const server::VersionedRoster roster = fetch_roster(session);
  if (request.action == MembersRequest::Action::remove)
    change.leaving = std::to_string(member_in(roster.members, subject, "the ensemble").id);
  print_roster(request.action == MembersRequest::Action::list ? roster
                                                              : change_roster(session, roster, change));
  return kExitOk;
}

}  // namespace tanist::cli
