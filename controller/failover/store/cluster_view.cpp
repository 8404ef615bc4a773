#include "controller/failover/store/cluster_view.h"

#include <algorithm>

namespace tanist::controller {
namespace {

// Members past this many, in name order, are not seen.
constexpr std::size_t kMostMembers = 256;

}  // namespace

wire::Error WatchedZnode::collect(Turn& turn) {
  using Finding = client::StandingRead::Finding;
  const std::optional<wire::Reply> reply = reply_.take();
  if (!reply) return wire::Error::ok;
  const Finding finding = read_.finish(reply->error);
  if (finding == Finding::failed) return reply->error;
  if (finding != Finding::appeared) store(turn.now(), finding == Finding::found, *reply);
  if (read_.probe_due()) refresh(turn);
  return wire::Error::ok;
}

void WatchedZnode::refresh(Turn& turn) {
  if (read_.due()) reply_ = turn.ask(read_.begin(path_));
}

void WatchedZnode::store(Instant now, bool exists, const wire::Reply& reply) {
  const std::string data = reply.data.value_or("");
  const bool same_data = exists == exists_ && data == data_;
  if (!same_data) parse(exists ? std::optional(data) : std::nullopt);
  if (!same_data || reply.stat != stat_ || seen_at_ == Instant::min()) seen_at_ = now;
  exists_ = exists;
  data_ = data;
  stat_ = reply.stat;
}

ClusterView::ClusterView(const std::string& cluster, bool chrooted, bool runs_server)
    : paths(cluster), chrooted_(chrooted), runs_server_(runs_server) {}

template <typename Self, typename Visit>
void ClusterView::each_znode(Self& self, Visit visit) {
  visit(self.term);
  visit(self.lock);
  visit(self.breadcrumb);
  visit(self.handover);
  visit(self.vouch);
  visit(self.pause);
  if (self.runs_server_) visit(self.maintenance);
  for (auto& [name, znode] : self.members_) visit(znode);
}

void ClusterView::on_session(Turn& turn, const client::SessionStatus& status) {
  const bool was_connected = connected();
  session_ = status;
  if (connected() != was_connected) link_changed_at_ = turn.now();
  if (!connected()) return;
  turn.ask(wire::Sync{});  // The member that we reached may be behind.
  each_znode(*this, [](WatchedZnode& znode) { znode.invalidate(); });
  listing_.invalidate();
  retry_.reset();
}

void ClusterView::on_watch(const wire::WatchEvent& event) {
  if (event.path == paths.members) listing_.invalidate();
  each_znode(*this, [&](WatchedZnode& znode) {
    if (znode.path() == event.path) znode.invalidate();
  });
}

void ClusterView::advance(Turn& turn) {
  collect_names(turn);
  each_znode(*this, [&](WatchedZnode& znode) { note(turn, znode.path(), znode.collect(turn)); });
  if (const auto created = creation_.take()) {
    if (created->error != wire::Error::node_exists) note(turn, paths.scope, created->error);
    term.invalidate();
    listing_.invalidate();
  }
  if (!connected() || !retry_.over(turn)) return;

  if (!creation_ && (scope_missing_ || (term.current() && !term.exists()))) create_scope(turn);
  if (listing_.due() && !creation_) names_ = turn.ask(listing_.begin(paths.members));
  each_znode(*this, [&](WatchedZnode& znode) { znode.refresh(turn); });
  if (settled()) {
    refusal_.reset();
    retry_.reset();
  }
}

void ClusterView::collect_names(Turn& turn) {
  std::optional<wire::Reply> reply = names_.take();
  if (!reply) return;
  scope_missing_ = reply->error == wire::Error::no_node;
  if (listing_.finish(reply->error) != client::StandingRead::Finding::found) {
    listing_.invalidate();
    if (!scope_missing_) note(turn, paths.members, reply->error);
    return;
  }
  std::vector<std::string>& names = reply->children;
  std::ranges::sort(names);
  names.resize(std::min(names.size(), kMostMembers));
  std::erase_if(members_, [&](const auto& entry) { return !std::ranges::binary_search(names, entry.first); });
  for (const std::string& name : names) members_.try_emplace(name, paths.member(name));
}

void ClusterView::create_scope(Turn& turn) {
  scope_missing_ = false;
  if (chrooted_) turn.ask(wire::Create{.path = "/"});
  turn.ask(wire::Create{.path = paths.root});
  turn.ask(wire::Create{.path = paths.scope});
  turn.ask(wire::Create{.path = paths.term, .data = encode(Term{})});
  creation_ = turn.ask(wire::Create{.path = paths.members});
}

void ClusterView::note(Turn& turn, const std::string& path, wire::Error error) {
  if (error == wire::Error::ok || !connected()) return;
  refusal_ = Reason{Why::ensemble_refuses, path, std::string(wire::to_text(error))};
  retry_.failed(turn.now());
}

bool ClusterView::settled() const {
  bool all_current = connected() && listing_.current() && !creation_ && term.exists();
  each_znode(*this, [&](const WatchedZnode& znode) { all_current = all_current && znode.current(); });
  return all_current;
}

const Term& ClusterView::history() const {
  static const Term no_history;
  return term.record() ? *term.record() : no_history;
}

const Breadcrumb* ClusterView::active() const {
  const Term& known = history();
  const bool served =
      known.serving && known.last && lock.record() && lock.record()->holder == known.last->holder;
  return served ? &*known.last : nullptr;
}

std::vector<const MemberRecord*> ClusterView::members() const {
  std::vector<const MemberRecord*> records;
  for (const auto& [name, znode] : members_) {
    if (znode.record() && znode.record()->name() == name) records.push_back(&*znode.record());
  }
  return records;
}

const Watched<MemberRecord>* ClusterView::member_znode(const std::string& node) const {
  const auto found = members_.find(node);
  return found != members_.end() && found->second.exists() ? &found->second : nullptr;
}

const MemberRecord* ClusterView::member(const std::string& node) const {
  const Watched<MemberRecord>* znode = member_znode(node);
  return znode != nullptr && znode->record() ? &*znode->record() : nullptr;
}

const HandoverRecord* ClusterView::open_handover() const {
  const std::optional<HandoverRecord>& record = handover.record();
  return record && !record->refusal && record->epoch == history().epoch() ? &*record : nullptr;
}

}  // namespace tanist::controller
