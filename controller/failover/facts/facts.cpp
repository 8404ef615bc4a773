#include "controller/failover/facts/facts.h"

#include <algorithm>
#include <tuple>

namespace tanist::controller {

Context::Context(std::shared_ptr<const config::Settings> initial, Identity identity,
                 std::optional<Memory> remembered)
    : settings(std::move(initial)),
      view(settings->cluster, !settings->coordination.chroot.empty(), traits().runs_server),
      self{.identity = std::move(identity), .memory = std::move(remembered)} {}

void Context::recall() {
  std::vector<const Memory*> memories;
  if (self.memory) memories.push_back(&*self.memory);
  for (const MemberRecord* other : others()) {
    if (other->memory) memories.push_back(&*other->memory);
  }
  // Another cluster's memory is none of ours. After a wipe, ours is the one that most nodes remember.
  const std::string& id = view.history().cluster_id;
  std::erase_if(memories, [&](const Memory* memory) { return !id.empty() && memory->cluster_id != id; });
  const auto weight = [&](const Memory* memory) {
    const auto agrees = [&](const Memory* other) { return other->cluster_id == memory->cluster_id; };
    return std::tuple(std::ranges::count_if(memories, agrees), memory->last.epoch,
                      std::string_view(memory->cluster_id));
  };
  restored.reset();
  if (memories.empty()) return;
  const Memory* newest = std::ranges::max(memories, {}, weight);
  if (newest->last.epoch <= view.history().epoch()) return;
  restored = Term{.cluster_id = newest->cluster_id,
                  .last = newest->last,
                  .last_active = newest->last.holder.node,
                  .position = newest->position,
                  .roster = newest->roster};
  restored->last->restored = true;
  if (traits().synchronous != config::Synchronous::never)
    restored->quorum = Quorum{.primary = restored->last_active};
}

bool Context::would_resume() const {
  const Term& term = history();
  return term.last_active == self.name() || (term.last && term.last->holder.node == self.name());
}

bool Context::may_resume_in_place() const {
  const Observation& seen = service.seen();
  return seen.resumable && seen.activity.empty() && view.active() == nullptr &&
         (would_resume() || cluster_is_new());
}

bool Context::remembers_later_than(Epoch epoch) const {
  return self.memory && self.memory->cluster_id == history().cluster_id && self.memory->last.epoch > epoch;
}

Epoch Context::epoch_after(Epoch known) const {
  known = std::max(known, history().epoch());
  for (const MemberRecord* member : view.members()) {
    if (member->memory) known = std::max(known, member->memory->last.epoch);
  }
  return Epoch{static_cast<std::int64_t>(known) + 1};
}

const Breadcrumb* Context::unfenced() const {
  if (history().last && !history().released) return &*history().last;
  return view.breadcrumb.record() ? &*view.breadcrumb.record() : nullptr;
}

const Breadcrumb* Context::active() const {
  if (const Breadcrumb* locked = view.active()) return locked;
  const Term& term = view.history();
  const bool backed =
      term.serving && term.last && term.epoch() == pledge.epoch && turn.now() < pledged_until();
  return backed ? &*term.last : nullptr;
}

Instant Context::pledged_until() const { return pledge.at + Lease::outlasting(lease_length()); }

bool Context::held_by_pause(const std::string& node) const {
  const Term& term = history();
  if (!view.paused() || !term.last) return false;
  const HandoverRecord* wish = view.open_handover();
  const bool forced = wish != nullptr && wish->allow_data_loss && wish->to.value_or(node) == node;
  return !forced && node != term.last->holder.node && node != term.last_active && node != term.successor;
}

bool Context::would_lack_replicas() const {
  const std::string& active = history().last_active;
  const auto would_follow = [&](const MemberRecord* other) { return other->name() != active; };
  return active != self.name() &&
         service.seen().needed_replicas > std::ranges::count_if(others(), would_follow);
}

Duration Context::lease_length() const {
  const Duration granted = view.session().timeout;
  return granted > Duration::zero() ? granted : settings->coordination.session_timeout;
}

std::vector<const MemberRecord*> Context::others() const {
  std::vector<const MemberRecord*> members = view.members();
  std::erase_if(members, [&](const MemberRecord* member) { return member->name() == self.name(); });
  return members;
}

void Context::record(const Reason& cause, HistoryEntry entry) {
  entry.code = code_of(cause.why);
  if (entry.cause.empty()) entry.cause = cause_of(cause);
  chronicle.add(turn, self.identity, std::move(entry));
}

void Context::explain(Reason next) {
  if (next.why != reason.why || next.subject != reason.subject) turn.announce(next);
  reason = std::move(next);
}

void Context::remember(const Term& term) {
  if (!term.last) return;
  const bool told = !service.fingerprint().empty() || !self.memory;
  const std::string fingerprint = told ? service.fingerprint() : self.memory->fingerprint;
  if (const std::optional<Memory>& known = self.memory; known && known->cluster_id == term.cluster_id) {
    // The offset alone moves all the time, and is not worth a write to the disk.
    const auto lineage = [](const std::optional<Position>& at) { return at ? at->lineage : "-"; };
    const bool same = known->last == *term.last && known->roster == term.roster &&
                      lineage(known->position) == lineage(term.position) && known->fingerprint == fingerprint;
    if (same || known->last.epoch > term.epoch()) return;
  }
  self.memory = Memory{term.cluster_id, *term.last, term.position, term.roster, fingerprint};
  turn.emit(Remember{*self.memory});
}

}  // namespace tanist::controller
