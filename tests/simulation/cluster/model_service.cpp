#include "tests/simulation/cluster/model_service.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace tanist::simulation {
namespace {

// Redis waits for more replicas, forks and sends, and only then do they drop what they hold.
constexpr Duration kFullCopyTime = 600ms;

}  // namespace

std::size_t shared_prefix(const Writes& left, const Writes& right) {
  return static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin());
}

ModelService::ModelService(ServiceKind kind, std::string name) : kind_(kind), name_(std::move(name)) {}

controller::Observation ModelService::observe() const {
  using controller::ServiceRole;
  if (kind_.managed) return observe_managed();
  controller::Observation seen{.killable = kind_.kill_hook};
  if (kind_.tells_role()) {
    const ServiceRole role = primary_ ? ServiceRole::active : ServiceRole::standby;
    seen.role = running_ ? role : ServiceRole::stopped;
  }
  if (!running_) return seen;
  if (!kind_.redis) {
    if (!kind_.position_hook) return seen;
    const auto offset_after = [&](std::size_t count) {
      return count == 0 ? 0 : std::abs(writes_[count - 1]) + 1;
    };
    seen.position = {.offset = offset_after(writes_.size())};
    if (!primary_) seen.applied = offset_after(applied());
    return seen;
  }
  seen.killable = seen.local = true;
  if (busy())
    return {.killable = true, .strain = controller::Strain::busy, .strain_cause = "a script is running"};
  seen.instance = fmt::format("{}#{}", name_, run_);
  seen.fingerprint = "redis.conf";
  seen.durable = seen.fsyncs = kind_.durable;
  if (habits.denies) seen.denied = "REPLICAOF";
  if (!primary_) seen.applied = applied();
  seen.has_data = !writes_.empty();
  seen.keys = std::ssize(writes_);
  seen.upstream = upstream_;
  if (!primary_) seen.replicating = linked_;
  if (!lineage_.empty()) {
    seen.position = {lineage_, std::ssize(writes_), parent_, static_cast<std::int64_t>(branch_)};
  }
  return seen;
}

controller::Observation ModelService::observe_managed() const {
  using controller::ServiceRole;
  controller::Observation seen{
      .role = ServiceRole::stopped, .has_data = has_data_, .replicating = linked_, .killable = true};
  seen.fingerprint = "data";
  seen.resumable = resumable_;
  seen.ran_as_primary = ran_as_primary_;
  if (running_ || resumable_) seen.position = timelines_.position(std::ssize(writes_));
  if (!running_) return seen;
  seen.role = primary_ ? ServiceRole::active : ServiceRole::standby;
  seen.instance = fmt::format("{}#{}", name_, run_);
  // A primary that answers no query has no files that tell how much it has flushed.
  if (primary_ && busy()) seen.position.reset();
  if (linked_) seen.upstream = upstream_;
  if (!primary_) seen.applied = applied();
  return seen;
}

bool ModelService::counts_on(const ModelService& standby) const {
  const bool named =
      !kind_.managed || (standby_names && std::ranges::count(*standby_names, standby.name_) > 0);
  return named && standby.linked_ && (!kind_.managed || standby.source_ == this);
}

void ModelService::shut_down() {
  if (!running_) return;
  const bool was_primary = primary_;
  crash();
  resumable_ = was_primary;
}

void ModelService::resume() {
  start(Data::intact);
  primary_ = ran_as_primary_ = true;
}

Writes ModelService::copy(const ModelService& source) {
  Writes erased(writes_.begin() + static_cast<std::ptrdiff_t>(shared_prefix(writes_, source.writes_)),
                writes_.end());
  writes_ = source.writes_;
  timelines_ = source.timelines_;
  has_data_ = true;
  resumable_ = ran_as_primary_ = false;
  return erased;
}

void ModelService::stream_from(const ModelService& source, std::size_t in_flight) {
  source_ = &source;
  linked_ = !has_diverged_from(source);
  if (!linked_) return;
  while (writes_.size() + in_flight < source.writes_.size()) write(source.writes_[writes_.size()]);
  timelines_ = source.timelines_.up_to(std::ssize(writes_));
  if (!habits.not_applying) applied_ = writes_.size();
}

std::size_t ModelService::applied() const {
  return habits.not_applying ? std::min(applied_, writes_.size()) : writes_.size();
}

void ModelService::start(Data data) {
  if (std::exchange(running_, true)) return;
  ++run_;
  resumable_ = false;
  has_data_ = data != Data::none;
  parent_.clear();
  branch_ = 0;
  if (data == Data::older) writes_.resize(writes_.size() * 3 / 4);
  if (data == Data::none) {
    writes_.clear();
    ran_as_primary_ = false;
  }
  if (data == Data::none || data == Data::without_position || kind_.durable) lineage_.clear();
  applied_ = writes_.size();
}

void ModelService::load_foreign_data() {
  writes_.clear();
  for (std::int64_t number = 1; number <= 500; ++number)
    writes_.push_back(-number - std::int64_t{1000} * (name_[0] - 'a'));
  lineage_ = "foreign" + name_;
  upstream_.reset();
}

void ModelService::end_harmless_script() {
  if (habits.script == Habits::Script::reading) habits.script = Habits::Script::none;
}

void ModelService::crash() {
  if (stray_ && !kind_.has_preset()) upstream_ = upstream_on_file_;
  habits.script = Habits::Script::none;
  copying_since_.reset();
  if (kind_.managed)
    standby_names = kind_.synchronous ? std::optional(std::vector<std::string>()) : std::nullopt;
  running_ = primary_ = paused_ = held_ = stray_ = linked_ = false;
  if (kind_.redis) upstream_.reset();  // Hooks write it to a file.
}

void ModelService::promote(std::int64_t least_timeline) {
  if (!running_) return;
  if (!primary_ && kind_.managed) {
    timelines_.fork(least_timeline, std::ssize(writes_));
  } else if (!primary_) {
    lost_by_promotion_ = loses_by_promotion();
    writes_.resize(applied());
    branch_to(fmt::format("{}{}", name_, ++promotions_));
  }
  primary_ = ran_as_primary_ = true;
  paused_ = held_ = stray_ = linked_ = false;
  upstream_.reset();
}

void ModelService::drop_unapplied_after(std::size_t seen) {
  if (!primary_ && applied() >= seen) writes_.resize(applied());
}

void ModelService::promote_by_hand() {
  if (!running_ || primary_) return;
  upstream_on_file_ = upstream_;
  promote();
  stray_ = true;
  if (kind_.redis) by_hand_.insert(lineage_);
}

void ModelService::demote() {
  if (primary_ || kind_.redis) follow(std::nullopt);
}

void ModelService::follow(std::optional<Endpoint> upstream) {
  if (!running_) return;
  if (primary_) applied_ = writes_.size();
  primary_ = paused_ = held_ = stray_ = false;
  if (upstream) ran_as_primary_ = false;
  if (upstream != upstream_) {
    linked_ = false;
    copying_since_.reset();
  }
  upstream_ = std::move(upstream);
}

Writes ModelService::replicate(const ModelService* source, std::size_t in_flight, Instant now) {
  if (busy() || (source != nullptr && source->busy())) return {};
  const bool admitted = source != nullptr && source->accepts_peers() && !habits.link_broken &&
                        (linked_ || !source->habits.full);
  // The other kind is drained by a demotion, so it must still send its last writes afterwards.
  linked_ = admitted && (source->primary_ || !kind_.redis);
  if (!linked_) {
    copying_since_.reset();
    return {};
  }
  if (kind_.managed) {
    stream_from(*source, in_flight);
    return {};
  }
  const std::size_t shared = shared_prefix(writes_, source->writes_);
  const bool diverged = shared < writes_.size();
  if (diverged && !source->primary_) return {};
  const bool resumable =
      !diverged && !lineage_.empty() && (lineage_ == source->lineage_ || lineage_ == source->parent_);
  Writes erased;
  if (!resumable) {
    if (std::exchange(copying_run_, source->run_) != source->run_ || !copying_since_) copying_since_ = now;
    linked_ = !kind_.redis || !diverged || now >= *copying_since_ + kFullCopyTime;
    if (!linked_) return {};
    copying_since_.reset();
    erased.assign(writes_.begin() + static_cast<std::ptrdiff_t>(shared), writes_.end());
    lineage_.clear();
    writes_ = source->writes_;
    applied_ = writes_.size();
  }
  if (source->by_hand_.contains(source->lineage_)) by_hand_.insert(source->lineage_);
  if (lineage_ != source->lineage_) branch_to(source->lineage_);
  while (writes_.size() + in_flight < source->writes_.size()) write(source->writes_[writes_.size()]);
  if (!habits.not_applying) applied_ = writes_.size();
  return erased;
}

void ModelService::branch_to(std::string lineage) {
  parent_ = std::exchange(lineage_, std::move(lineage));
  branch_ = parent_.empty() ? 0 : writes_.size();
}

}  // namespace tanist::simulation
