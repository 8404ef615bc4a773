#include "tests/simulation/cluster/model_preset.h"

#include <algorithm>

namespace tanist::simulation {

using controller::TaskKind;

void ModelPreset::on_task_started(TaskKind kind) {
  if (kind == TaskKind::configure_replication || kind == TaskKind::follow) return;
  ++chores_;
  activity_.clear();
}

void ModelPreset::complete(controller::Observation& seen) const {
  seen.activity = activity_;
  // Clusters of both kinds of release, told apart by something that a seed varies anyway.
  if (service_.running())
    seen.setup = {.waits_from_start = machine_.settings->coordination.session_timeout < 2s};
  if (!service_.primary() || !seen.position) return;
  for (const Machine* other : machine_.all_machines()) {
    if (is_linked_to_us(*other) && service_.counts_on(other->service))
      seen.confirmed = std::max(seen.confirmed, std::optional(std::ssize(other->service.writes())));
  }
}

std::string ModelPreset::carry_out(const controller::Task& task) {
  const bool needs_server = task.kind == TaskKind::configure_replication || task.kind == TaskKind::prepare ||
                            task.kind == TaskKind::drain || task.kind == TaskKind::shut_down;
  if (needs_server && !service_.running()) return "it is not running";
  if (task.kind == TaskKind::configure_replication) return configure_replication(task.replication);
  if (task.kind == TaskKind::follow) return follow(task.active_address);
  if (task.kind == TaskKind::discard) return discard(task.active_address);
  if (task.kind == TaskKind::promote && !service_.has_data()) return "it has no data";
  if (task.kind == TaskKind::promote) promote(task);
  if (task.kind == TaskKind::drain || task.kind == TaskKind::shut_down) shut_down();
  if (task.kind == TaskKind::demote && service_.running()) {
    machine_.record("(the service is stopped at once)");
    service_.crash();
  }
  if (task.kind != TaskKind::detach || service_.primary()) return "";
  if (service_.running()) {
    service_.follow(std::nullopt);
  } else if (service_.has_data()) {
    in_background("", [this] { service_.start(ModelService::Data::intact); });
  }
  return "";
}

void ModelPreset::promote(const controller::Task& task) {
  const bool in_place = service_.resumable() && service_.timeline() == task.replication.generation;
  const bool forks = !in_place && !service_.primary();
  in_place ? service_.resume() : service_.start(ModelService::Data::intact);
  machine_.on_promotion(task.epoch);
  service_.standby_names = task.replication.synchronous;
  service_.promote(task.replication.generation);
  if (forks) machine_.on_new_timeline();
  machine_.record(fmt::format("(the service takes writes on timeline {})", service_.timeline()));
}

std::string ModelPreset::configure_replication(const controller::ReplicationConfig& replication) {
  if (service_.primary() != replication.active || service_.busy())
    return "it is not in that role, or does not answer";
  if (!replication.active) return "";
  const auto has_caught_up = [&](const Machine* other) {
    return is_linked_to_us(*other) &&
           std::ranges::count(*replication.synchronous, other->settings->node.name) > 0 &&
           !other->ailments.replication_stalls && !other->service.busy();
  };
  const bool confirmed =
      !replication.synchronous || std::ranges::any_of(machine_.all_machines(), has_caught_up);
  const bool stays_alone = !service_.standby_names && !replication.covered &&
                           service_.kind().managed == config::Synchronous::unless_alone;
  if (confirmed || !stays_alone) service_.standby_names = replication.synchronous;
  if (!confirmed) return "no synchronous standby has caught up";
  // The task has waited for that.
  for (Machine* other : machine_.all_machines()) {
    if (!replication.synchronous || !has_caught_up(other)) continue;
    other->service.replicate(&service_, 0, machine_.scheduler.now());
    return other->service.writes() == service_.writes() ? "" : "the standby's link has broken";
  }
  return "";
}

// The standbys that are attached get the last writes.
void ModelPreset::shut_down() {
  for (Machine* other : machine_.all_machines()) {
    if (is_linked_to_us(*other) && !other->ailments.replication_stalls)
      other->service.replicate(&service_, 0, machine_.scheduler.now());
  }
  machine_.record("(the service is shut down cleanly)");
  service_.shut_down();
}

std::string ModelPreset::follow(const Endpoint& address) {
  const Machine* source = primary_at(address);
  if (source == nullptr) return "no primary answers there";
  if (service_.primary()) return "it is a primary";
  const bool whole = service_.has_data() && !service_.has_diverged_from(source->service);
  if (whole && service_.running()) {
    service_.follow(address);
  } else {
    in_background(whole ? "" : "is being rebuilt", [this, address] { rejoin(address); });
  }
  return "";
}

void ModelPreset::rejoin(const Endpoint& address) {
  const Machine* source = primary_at(address);
  if (source == nullptr || service_.primary()) return;
  if (!service_.has_data() || service_.has_diverged_from(source->service)) {
    if (service_.has_data() && machine_.ailments.saving == controller::SavedData::Outcome::failed) return;
    service_.crash();
    machine_.on_rewind(*source, service_.copy(source->service));
  }
  service_.start(ModelService::Data::intact);
  service_.follow(address);
}

std::string ModelPreset::discard(const Endpoint& address) {
  const Machine* source = primary_at(address);
  if (source == nullptr || service_.primary()) return "no primary answers there";
  machine_.record("(the data is discarded)");
  const Writes erased = service_.writes();
  service_.crash();
  service_.start(ModelService::Data::none);
  service_.crash();
  machine_.on_rewind(*source, erased);
  return "";
}

void ModelPreset::in_background(const char* activity, const std::function<void()>& work) {
  activity_ = activity;
  const Duration span = machine_.scheduler.random().between(10ms, activity_.empty() ? 60ms : 400ms);
  process_->after(span, [this, work, count = ++chores_] {
    if (count != chores_) return;
    activity_.clear();
    work();
    on_change_();
  });
}

Machine* ModelPreset::primary_at(const Endpoint& address) const {
  Machine* source = machine_.find_machine(host_of(address));
  const ModelService& theirs = source->service;
  const bool admits = theirs.primary() && theirs.accepts_peers() && !theirs.busy() && !theirs.habits.full;
  return admits && machine_.reaches(*source) ? source : nullptr;
}

bool ModelPreset::is_linked_to_us(const Machine& other) const {
  return other.service.linked() && other.service.upstream() == machine_.settings->node.address &&
         machine_.reaches(other);
}

}  // namespace tanist::simulation
