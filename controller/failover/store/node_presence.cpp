#include "controller/failover/store/node_presence.h"

#include <algorithm>

namespace tanist::controller {
namespace {

// Every node reads each write, and an election is over sooner than this.
constexpr Duration kLongestDeferral = 40ms;

// Whether `record` differs from `written` in anything that an election would wait for.
bool is_urgent(NodeRecord record, const NodeRecord& written, const std::optional<Poll>& poll) {
  // An election goes by the answers to its poll. But the active's position must not trail the cluster
  // state's.
  const bool asked = record.service == ServiceRole::active || (poll && record.answered == poll->id);
  if (record.position && written.position && !asked) {
    record.position = written.position;
    record.keys = written.keys;
    record.replicating = written.replicating;
  }
  record.applied = written.applied;
  record.archived = written.archived;
  record.setup = written.setup;
  if (!record.can_promote && record.service == ServiceRole::stopped) {
    record.answered = written.answered;
    record.fingerprint = written.fingerprint;
    record.health = written.health;
    record.obstacle = written.obstacle;
  }
  if (record.role != Role::active && written.role != Role::active) record.role = written.role;
  if (!record.following) record.following = written.following;
  if (record.reports.size() < written.reports.size()) record.reports = written.reports;
  return record != written;
}

}  // namespace

void NodePresence::advance(Step& step, const ClusterView& view, const NodeRecord& record) {
  const std::string path = view.paths.node(record.name());
  if (const auto reply = write_.take(); reply && reply->error != wire::Error::ok) {
    written_.reset();
    const bool raced = reply->error == wire::Error::no_node || reply->error == wire::Error::node_exists;
    if (view.connected() && !raced) {
      obstacle_ = Reason{Why::ensemble_refuses, path, std::string(wire::to_text(reply->error))};
      retry_.failed(step.now());
    }
  }

  const Watched<NodeRecord>* znode = view.node_znode(record.name());
  const bool ours = znode != nullptr && view.session().id != wire::SessionId::none &&
                    znode->stat().ephemeral_owner == view.session().id;
  since_ = ours ? since_.value_or(step.now()) : std::optional<Instant>();
  if (!view.connected() || write_ || !retry_.over_or_wake(step)) return;

  if (ours) {
    obstacle_.reset();
    if (written_ == record) return outdated_at_.reset();
    outdated_at_ = outdated_at_.value_or(step.now());
    if (written_ && !is_urgent(record, *written_, view.cluster_state().poll) &&
        !step.due_or_wake_at(*outdated_at_ + kLongestDeferral))
      return;
    outdated_at_.reset();
    written_ = record;
    write_ = step.ask(wire::SetData{path, encode(record)});
  } else if (view.settled() && znode == nullptr) {
    written_ = record;
    write_ = step.ask(wire::Create{path, encode(record), wire::CreateMode::ephemeral});
  } else if (view.settled()) {
    await_name(step, view, *znode, record);
  }
}

void NodePresence::await_name(Step& step, const ClusterView& view, const Watched<NodeRecord>& znode,
                              const NodeRecord& record) {
  const NodeRecord rival = znode.record().value_or(NodeRecord{});
  if (rival.identity == record.identity) {  // Left by a session that this process gave up.
    write_ = step.ask(wire::Delete{znode.path(), znode.stat().version});
    return;
  }
  if (std::exchange(rival_, znode.stat().ephemeral_owner) != znode.stat().ephemeral_owner || !obstacle_) {
    rival_seen_at_ = step.now();
  }
  // A dead sidecar's session ends within its timeout and one of ZooKeeper's ticks, but a new leader
  // starts the count again.
  const Duration timeout = 2 * std::max(rival.lease, record.lease) + 1s;
  const bool overdue = step.due_or_wake_at(std::max(rival_seen_at_, view.link_changed_at()) + timeout);
  // The time may have passed in a pause of our own, with the news of the rival's end still unread.
  const std::optional<wire::Reply> synced = sync_.take();
  const bool alive = overdue && synced && synced->error == wire::Error::ok;
  if (!overdue) sync_ = {};
  if (overdue && !alive && !sync_) sync_ = step.ask(wire::Sync{});
  if (obstacle_ && obstacle_->why == Why::twin_refused) return;
  obstacle_ =
      Reason{alive ? Why::twin_refused : Why::name_in_use, record.name(), to_text(rival.identity.status)};
}

}  // namespace tanist::controller
