#include "tests/simulation/cluster/referee.h"

#include <algorithm>
#include <utility>

#include "controller/failover/service/local_service.h"
#include "controller/model/positions.h"
#include "controller/services/resources/resource_group.h"

namespace tanist::simulation {
namespace {

using controller::Why;

constexpr Duration kOverrideTime = 15s;

// How long a node must have been well before an election has to take it into account.
Duration steady_time(Duration lease) { return lease * 3 / 2; }

// The documented exception: a demotion fails, there is no way to kill, and the node cannot tell the others.
bool is_beyond_help(const Machine& machine, Duration lease) {
  if (!machine.demotion_thwarted_at) return false;
  return machine.kill_failed || machine.out_of_touch_at > *machine.demotion_thwarted_at - steady_time(lease);
}

// The server that it was told to follow has since restarted, or been promoted by hand.
bool is_unordered(const Node& node, const Node& source) {
  return node.machine.followed_run != source.machine.service.run() || source.machine.service.stray();
}

bool holds(const Node& node, std::int64_t write) {
  return std::ranges::count(node.machine.service.writes(), write) > 0 ||
         node.machine.saved_writes.contains(write);
}

// A promotion's lineage is recorded just after it, unless the ensemble is lost at that moment.
bool is_on_record(const std::deque<Node>& nodes, const std::string& lineage) {
  return std::ranges::any_of(nodes, [&](const Node& node) {
    const auto state = controller::decode<controller::ClusterState>(node.machine.recorded_state);
    return state && controller::share_of(*state, controller::Position{.lineage = lineage});
  });
}

// Whether it has at least half as many keys as were last recorded of it.
bool has_half_its_keys(const Node& node) {
  const auto state = controller::decode<controller::ClusterState>(node.machine.recorded_state);
  const controller::NodeNote* note = state ? state->note_on(node.name()) : nullptr;
  return note != nullptr && 2 * std::ssize(node.machine.service.writes()) >= note->keys;
}

}  // namespace

Referee::Referee(Scheduler& scheduler, Network& network, std::deque<Node>& nodes,
                 const config::Settings& settings)
    : scheduler_(scheduler),
      network_(network),
      nodes_(nodes),
      settings_(settings),
      lease_(settings.coordination.session_timeout) {
  scheduler_.after(0s, [this] { tick(); });
}

void Referee::tick() {
  for (Node& node : nodes_) {
    note_troubles(node);
    ModelService& service = node.machine.service;
    // With no lineages, nothing could tell a stray primary's writes from the active's.
    const bool traceable = service.kind().has_preset() || !service.stray();
    if (service.takes_writes() && traceable && !service.busy() && !service.loses_by_promotion())
      service.write(++last_write_);
  }
  for (Node& node : nodes_) replicate_to(node);
  for (Node& node : nodes_) acknowledge(node);
  scheduler_.after(scheduler_.random().between(1ms, 30ms), [this] { tick(); });
}

void Referee::note_troubles(Node& node) {
  Machine& machine = node.machine;
  const ModelService& service = machine.service;
  const Instant now = scheduler_.now();
  // A quarter of a lease is a little over the time between pings.
  if (!node.sidecar_awake() || !node.guard_running() || node.sidecar().heard_at() < now - lease_ / 4 ||
      node.why() == Why::name_in_use || machine.hands_off || now < machine.disk_hangs_until) {
    machine.out_of_touch_at = now;
  }
  Ailments ailments = machine.ailments;
  ailments.command_fencer = Mischief::none;
  ailments.replication_stalls = false;
  Habits habits = service.habits;
  habits.link_broken = false;
  Record& record = records_[machine.host];
  // A service can crash and start again between two ticks.
  const bool restarted = std::exchange(record.service_run, service.run()) != service.run();
  const bool reached = std::ranges::all_of(
      nodes_, [&](const Node& other) { return !other.powered() || connected(node, other); });
  if (restarted || !service.running() || service.stray() || service.untraceable() ||
      service.lacks_position() || ailments != Ailments{} || habits != Habits{} || !reached) {
    record.unfit_at = now;
  }

  if (service.busy()) record.busy_at = now;
  if (record.busy_at < now - controller::time_to_recover(settings_.health)) record.idle_at = now;
  const bool only_resources = machine.settings->resources_are_the_service();
  if (only_resources && (restarted || !service.running()))
    machine.resource_failed_at = std::max(machine.resource_failed_at, now);
  const bool failing =
      (!only_resources && (!service.running() || restarted)) || ailments.probe != Mischief::none;
  // With no look to show that it works, a busy service is one that does not answer.
  const bool unseen = service.busy() && ailments.look != Mischief::none;
  // Their failures count for as long as the group remembers them.
  const bool resources_fail = now < machine.resource_failed_at + controller::ResourceGroup::kDeathWindow;
  if (resources_fail) record.unfit_at = now;
  if (failing || unseen || resources_fail || now > record.idle_at + settings_.health.grace)
    record.ill_at = now;
  if (!failing && node.sidecar_running() && machine.settings->node.priority > 0 && !habits.denies) {
    record.viable_at = now;
    if (!service.busy() && !habits.full) record.healthy_at = now;
  }
  if (!service.primary()) {
    machine.demotion_thwarted_at.reset();
    machine.kill_failed = false;
  }
}

bool Referee::connected(const Node& one, const Node& other) const {
  return one.machine.reaches(other.machine);
}

Referee::Record Referee::record_of(const Node& node) const {
  const auto found = records_.find(node.machine.host);
  return found != records_.end() ? found->second : Record{};
}

void Referee::replicate_to(Node& node) {
  Machine& machine = node.machine;
  if (!machine.service.upstream() || !machine.service.running()) return;
  const HostId host = host_of(*machine.service.upstream());
  const auto source = std::ranges::find(nodes_, host, [](const Node& other) { return other.machine.host; });
  // Only Redis throws its data away unasked. The others' replicas stop at a history that is not theirs.
  const ModelService& theirs = source->machine.service;
  const Writes& held = machine.service.writes();
  const bool refuses = !theirs.kind().has_preset() && is_unordered(node, *source) &&
                       (theirs.foreign() || shared_prefix(held, theirs.writes()) < held.size());
  const bool reachable = connected(node, *source) && !refuses;
  if (reachable && machine.ailments.replication_stalls) return;
  const Writes erased = machine.service.replicate(reachable ? &source->machine.service : nullptr,
                                                  scheduler_.random().below(3), scheduler_.now());
  if (!erased.empty()) check_erasure(node, *source, erased);
}

void Referee::check_erasure(const Node& node, const Node& source, const Writes& erased) {
  const Machine& machine = node.machine;
  const bool redis = machine.service.kind().redis;
  machine.record(fmt::format("(a copy of {} erases {} writes)", source.name(), erased.size()));
  // A replica whose sidecar cannot act connects again by itself, to whatever it finds.
  if (redis && is_unordered(node, source) && !has_been_steady(node, steady_time(lease_))) {
    return scheduler_.tally("excused: a replica copied a stranger while its sidecar could not act");
  }
  for (const std::int64_t write : erased) {
    const bool guaranteed = promised_.contains(write) || (write < 0 && !foreign_adopted_);
    if (!guaranteed && (!redis || machine.save_was_impossible)) continue;
    require(std::ranges::any_of(nodes_, [&](const Node& other) { return holds(other, write); }),
            "erasure: {} held the last copy of {} write", node.name(),
            guaranteed ? "a guaranteed" : "an unsaved");
    require(write >= 0 || loss_allowed_until_ != Instant{}, "erasure: {} held another cluster's data",
            node.name());
  }
}

void Referee::on_released(const Node& node, const Writes& writes) {
  if (node.machine.hands_off) return;  // Nothing is promised of a cluster that is left.
  const Writes& current = &node == promoted_ ? acknowledged_ : promoted_with_;
  const std::size_t shared = shared_prefix(current, writes);
  if (shared == writes.size()) return;
  require(&node == promoted_ && shared == current.size(), "gateway: {} shows writes that the active lacks",
          node.name());
  acknowledged_ = writes;
  acknowledged_at_.resize(writes.size(), scheduler_.now());
  // An active that has yet to notice a wipe has nothing on record.
  if (node.machine.service.kind().gateway == config::Synchronous::never || state_writers_.empty()) return;
  while (guaranteed_ < acknowledged_.size()) promised_.insert(acknowledged_[guaranteed_++]);
}

void Referee::acknowledge(Node& node) {
  const ModelService& service = node.machine.service;
  if (service.kind().gateway && service.takes_writes() && !service.busy()) node.reply_through_gateway();
  if (!service.takes_writes() || service.stray() || service.loses_by_promotion()) return;
  const Instant now = scheduler_.now();
  const bool waits = service.kind().managed ? service.standby_names.has_value() : service.kind().synchronous;
  std::size_t safe = waits || service.kind().gateway ? 0 : service.writes().size();
  for (const Node& other : nodes_) {
    if (&other == &node || !waits || !service.counts_on(other.machine.service)) continue;
    safe = std::max(safe, shared_prefix(other.machine.service.writes(), service.writes()));
  }
  while (acknowledged_.size() < safe) acknowledged_.push_back(service.writes()[acknowledged_.size()]);
  acknowledged_at_.resize(acknowledged_.size(), now);
  if (service.kind().managed && service.kind().synchronous) {
    if (!waits && promotions_ > 0) scheduler_.tally("a managed primary acknowledged alone");
    while (promotions_ > 0 && guaranteed_ < acknowledged_.size())
      promised_.insert(acknowledged_[guaranteed_++]);
  }

  // Time for the active's look, for the standby to be found late, and for that to be put on record.
  const Duration window = settings_.failover.max_delay + 2 * settings_.health.interval + lease_ / 2;
  const Machine& machine = node.machine;
  const bool in_order = service.kind().tells_position() && promotions_ > 0 &&
                        machine.out_of_touch_at < now - window && record_of(node).unfit_at < now - window &&
                        promoted_at_ < now - window;
  // An active that has yet to notice a wipe has nothing on record.
  const bool on_record = in_order && !state_writers_.empty();
  while (on_record && guaranteed_ < acknowledged_.size() && acknowledged_at_[guaranteed_] < now - window) {
    if (!node.says_active()) return;
    promised_.insert(acknowledged_[guaranteed_++]);
  }
}

void Referee::check_writers() {
  const Node* writer = nullptr;
  for (const Node& node : nodes_) {
    if (!node.machine.service.takes_writes() || node.machine.service.stray()) continue;
    if (writer != nullptr) {
      throw Violation(fmt::format("one active: {} and {} both take writes", writer->name(), node.name()));
    }
    writer = &node;
  }
}

// Only a claim follows another claim's write, and a claim is its claim's first.
void Referee::on_state_written(const wire::Stat& stat, const std::string& claim, Instant asked_at) {
  if (asked_at <= wiped_at_) return;
  const auto written = state_writers_.insert_or_assign({stat.czxid, stat.version}, claim).first;
  const auto is_ours = [&](const auto& entry) { return entry.second == claim; };
  if (written == state_writers_.begin() || is_ours(*std::prev(written))) return;
  require(std::none_of(state_writers_.begin(), written, is_ours),
          "ownership: {} writes the term after {} has", claim, std::prev(written)->second);
}

void Referee::on_promotion(Node& node, controller::Epoch epoch) {
  require(epoch > epoch_, "epochs: {} is promoted in epoch {}, after epoch {}", node.name(),
          static_cast<std::int64_t>(epoch), static_cast<std::int64_t>(epoch_));
  require(pinned_ == nullptr || pinned_ == &node, "pause: {} is promoted", node.name());
  const ModelService& service = node.machine.service;
  epoch_ = epoch;
  ++promotions_;
  foreign_adopted_ |= service.foreign();
  promoted_at_ = scheduler_.now();
  promoted_ = &node;
  promoted_with_ = service.writes();
  // The wipe has taken the record of a promotion that was already under way.
  if (node.last_said(Why::promoting).value_or(kNever) <= wiped_at_) forget_unremembered_epochs();
  for (Node& other : nodes_) {
    note_troubles(other);
    if (&other == &node || !other.machine.service.primary() || !is_beyond_help(other.machine, lease_))
      continue;
    other.machine.record("(excused: its demotion failed, with no way to kill, while it was cut off)");
    scheduler_.tally("excused: a primary that could be neither demoted nor killed, and was cut off");
    other.crash_service();
    records_[other.machine.host].unfit_at = scheduler_.now();
  }
  if (service.loses_by_promotion()) return handover_.reset();  // It is never called the active.
  const std::size_t kept = shared_prefix(acknowledged_, service.writes());
  // The documented limit of trusting an AOF: the count of keys is all that shows it to be the old one.
  const bool impostor = service.kind().durable && service.lacks_position() && kept < guaranteed_ &&
                        kept < service.writes().size() && has_half_its_keys(node);
  if (impostor) scheduler_.tally("excused: a lost AOF that a stray primary had filled again");
  const bool may_lose = loss_allowed() || impostor;
  if (!may_lose) {
    require(!service.foreign() || loss_allowed_until_ != Instant{},
            "writes: {} is promoted with another cluster's data", node.name());
    if (service.kind().tells_position()) {
      check_kept_writes(node);
      check_guaranteed_writes(node);
    }
  }
  if (may_lose) std::erase_if(promised_, [&](std::int64_t write) { return !holds(node, write); });
  lost_ += acknowledged_.size() - kept;
  oldest_lost_at_ = kept < acknowledged_.size() ? std::optional(acknowledged_at_[kept]) : std::nullopt;
  acknowledged_.resize(kept);
  acknowledged_at_.resize(kept);
  guaranteed_ = std::min(guaranteed_, kept);
  handover_.reset();
}

void Referee::on_resources_up(Node& node, controller::Epoch epoch) {
  if (&node != promoted_ || epoch != epoch_) on_promotion(node, epoch);
}

void Referee::check_kept_writes(const Node& promoted) const {
  const ModelService& service = promoted.machine.service;
  const std::size_t kept = shared_prefix(acknowledged_, service.writes());
  const bool planned =
      handover_ && handover_->successor == &promoted && handover_->service_run == service.run();
  require(!planned || kept == acknowledged_.size(), "writes: the handover to {} loses {}", promoted.name(),
          acknowledged_.size() - kept);
  if (!service.kind().synchronous) return;
  require(!service.kind().managed || kept >= guaranteed_,
          "writes: {} is promoted, and lacks {} that were acknowledged", promoted.name(), guaranteed_ - kept);
  for (const Node& other : nodes_) {
    const std::size_t held = shared_prefix(acknowledged_, other.machine.service.writes());
    require(held <= kept || !could_have_been_chosen(other, promoted),
            "writes: {} is promoted, though {} holds {} more", promoted.name(), other.name(), held - kept);
  }
}

void Referee::check_guaranteed_writes(const Node& promoted) const {
  const std::size_t kept = shared_prefix(acknowledged_, promoted.machine.service.writes());
  for (const Node& other : nodes_) {
    const ModelService& service = other.machine.service;
    const std::size_t held = std::min(guaranteed_, shared_prefix(acknowledged_, service.writes()));
    // Data of unknown age cannot be waited for. It must be saved aside instead.
    require(held <= kept || (service.lacks_position() && !service.kind().durable),
            "writes: {} is promoted, though {} holds {} more that are guaranteed", promoted.name(),
            other.name(), held - kept);
  }
}

bool Referee::has_been_steady(const Node& node, Duration span) const {
  const Instant since = scheduler_.now() - span;
  return node.machine.out_of_touch_at < since && record_of(node).unfit_at < since;
}

// The choice was made before the promotion began, and that may have been slow.
bool Referee::could_have_been_chosen(const Node& node, const Node& promoted) const {
  const Instant now = scheduler_.now();
  const Duration since_choice = now - promoted.last_said(Why::promoting).value_or(now);
  // A drain is an operator's order that it must not be, as a priority of 0 is.
  const bool drained = node.last_said(Why::drained) > now - since_choice - lease_;
  return node.machine.settings->node.priority > 0 && !drained &&
         has_been_steady(node, steady_time(lease_) + since_choice) && node.status().self.priority > 0;
}

// As lately as another node can have been told: a member znode outlives its sidecar.
bool Referee::some_other_was(const Node& node, Instant Record::* state) const {
  const Instant now = scheduler_.now();
  return std::ranges::any_of(nodes_, [&](const Node& other) {
    const Instant told_at = std::max(record_of(other).*state + 1s, other.machine.out_of_touch_at);
    return &other != &node && other.machine.settings->node.priority > 0 && told_at > now - 2 * lease_ &&
           (other.sidecar_running() || record_of(other).*state > now - 1s - 4 * lease_);
  });
}

void Referee::on_kill(const Node& node) {
  const Machine& machine = node.machine;
  ++kills_;
  if (!machine.grant && machine.disk_hangs_until != Instant{})
    return scheduler_.tally("excused: a kill by a marker that a hung disk had kept");
  require(machine.grant.has_value(), "kill: the service of {} was not promoted", node.name());
  // A guard that has lost its sidecar, or has only an earlier guard's marker, gets no more grants.
  const bool lapsing =
      machine.clock.now() >= machine.grant->demote_at || machine.out_of_touch_at > scheduler_.now() - lease_;
  scheduler_.tally(lapsing ? "a kill as the lease lapsed" : "a kill for a successor");
  if (lapsing) return;
  require(pinned_ == nullptr, "kill: the service of {} holds its lease under a pause", node.name());
  require(some_other_was(node, &Record::viable_at), "kill: nobody waits to take over from {}", node.name());
}

void Referee::on_new_timeline(const Node& node) {
  const std::int64_t timeline = node.machine.service.timeline();
  require(timelines_.insert(timeline).second, "timelines: {} begins timeline {} again", node.name(),
          timeline);
}

void Referee::check_gain(const Node& node) {
  scheduler_.tally("the role moved for ill health");
  require(pinned_ == nullptr, "gain: {} steps down for its health under a pause", node.name());
  require(some_other_was(node, &Record::healthy_at), "gain: {} steps down, and no other node is well",
          node.name());
  const Instant ill_at = std::max(record_of(node).ill_at, node.machine.out_of_touch_at);
  require(ill_at > scheduler_.now() - 1500ms, "gain: {} steps down, and is only degraded", node.name());
}

void Referee::on_announcement(Node& node, const controller::Reason& reason) {
  ModelService& service = node.machine.service;
  if (reason.why == Why::claiming_free_lock || reason.why == Why::claiming_silent_lock) {
    records_[node.machine.host].claimed_as_stray = service.stray();
    node.machine.writes_at_claim = service.writes().size();
  }
  // A promotion by hand may get in just before the guard's, which then has nothing to do.
  if (reason.why == Why::adopted || (reason.why == Why::promoted && service.stray())) {
    const controller::Epoch epoch{std::stoll(reason.detail)};
    // An operator who adopts what was promoted by hand has chosen its data.
    const bool chosen = service.stray() || record_of(node).claimed_as_stray;
    if (reason.why == Why::adopted && chosen && promotions_ > 0) allow_data_loss();
    if (reason.why == Why::adopted || epoch > epoch_) {
      on_promotion(node, epoch);
      if (service.stray()) service.promote();
    }
  }
  if (reason.why == Why::promoted && service.primary() && node.machine.ailments.look == Mischief::none)
    require(!service.loses_by_promotion(), "writes: {} serves with less than it won with", node.name());
  if (reason.why == Why::promote_failed)
    require(
        !node.machine.promotion_progresses || node.machine.out_of_touch_at > scheduler_.now() - 2 * lease_,
        "progress: {} gives up a promotion that is getting on", node.name());
  if (reason.why == Why::unhealthy || reason.why == Why::moving_for_health) check_gain(node);
  // A hook that was spoilt may fail long after the spoiling has ended.
  if (reason.why == Why::promote_failed || reason.why == Why::promotion_lost_data || reason.why == Why::unfit)
    records_[node.machine.host].unfit_at = scheduler_.now();
  if (reason.why == Why::handing_over) {
    const Node& successor = *std::ranges::find(nodes_, reason.subject, &Node::name);
    const bool fit = record_of(successor).unfit_at < node.last_said(Why::draining);
    // Writes that a crash has already taken are not the handover's to keep.
    const bool whole = shared_prefix(acknowledged_, service.writes()) == acknowledged_.size();
    if (fit && whole) handover_ = {&successor, successor.machine.service.run()};
  }
}

void Referee::on_ensemble_wiped() {
  wiped_at_ = scheduler_.now();
  state_writers_.clear();
  timelines_.clear();
  // The ensemble's record of who kept up is gone.
  guaranteed_ = 0;
  promised_.clear();
  forget_unremembered_epochs();
}

void Referee::forget_unremembered_epochs() {
  const controller::Epoch latest = epoch_;
  for (const Node& node : nodes_) {
    epoch_ = std::min(epoch_,
                      node.machine.persisted ? node.machine.persisted->last.epoch : controller::Epoch::none);
  }
  // If only the nodes that missed a promotion come back in time, there are two histories and one must go.
  if (epoch_ < latest) allow_data_loss();
}

void Referee::allow_data_loss() { loss_allowed_until_ = scheduler_.now() + kOverrideTime + 5 * lease_; }

std::optional<std::string> Referee::need_for_override() const {
  std::size_t most_promotable = 0;
  std::size_t most = 0;
  std::pair<std::size_t, bool> most_acknowledged;  // And whether a node that may be promoted has as many.
  for (const Node& node : nodes_) {
    const ModelService& service = node.machine.service;
    if (service.foreign() && node.why() == Why::unrelated_data) return "a replica has copied a stranger";
    if (service.foreign()) continue;
    const bool unrelated = service.kind().redis && !service.writes().empty() &&
                           shared_prefix(acknowledged_, service.writes()) == 0;
    if (service.lacks_position() || unrelated) return "data that has no position cannot be compared";
    const bool untraceable =
        wiped_at_ != Instant{} || service.rootless() || !is_on_record(nodes_, service.parent());
    // With a gateway, the same data is reported as unproved.
    const std::optional<controller::Position> position = service.observe().position;
    const bool unrecorded =
        service.kind().gateway && position && untraceable && !is_on_record(nodes_, position->lineage);
    if ((node.why() == Why::unrelated_data && untraceable) || (node.why() == Why::unproved && unrecorded))
      return "a wipe or a restart took the record of how lineages descend";
    most_acknowledged = std::max(most_acknowledged, {shared_prefix(acknowledged_, service.writes()),
                                                     node.machine.settings->node.priority > 0});
    most = std::max(most, service.writes().size());
    if (node.machine.settings->node.priority > 0)
      most_promotable = std::max(most_promotable, service.writes().size());
  }
  if (most == 0 && nodes_.front().machine.service.kind().durable) return "every AOF is lost";
  if (most > most_promotable || !most_acknowledged.second)
    return "the most is on a node that is never promoted";
  return std::nullopt;
}

}  // namespace tanist::simulation
