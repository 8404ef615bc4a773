#include "controller/failover/replication/data_saver.h"

namespace tanist::controller {
namespace {

constexpr Duration kRetryOfImpossible = 5min;

}  // namespace

void DataSaver::collect() {
  const Observation& seen = facts_.service.seen();
  if (!facts_.capabilities().saves_data) {
    // Such a preset saves within its follow, and tells of it afterwards.
    if (!seen.saved || seen.saved->outcome == SavedData::Outcome::failed) return;
    if (std::exchange(recorded_id_, seen.saved->id) != seen.saved->id) record(*seen.saved);
    return;
  }
  if (!attempt_) return;
  if (const auto started = attempt_->start.take(); started && !started->ok) return fail(started->detail);
  if (attempt_->start || seen.role == ServiceRole::unknown || !seen.activity.empty()) return;
  if (!seen.saved || seen.saved->id == attempt_->earlier_id) return fail("the copy was cut short");

  const SavedData::Outcome outcome = seen.saved->outcome;
  if (outcome == SavedData::Outcome::impossible && attempt_->saving == Saving::required) {
    impossible_under_ = facts_.settings;
    impossible_at_ = step_.now();
    return fail(seen.saved->cause);
  }
  if (outcome == SavedData::Outcome::failed) return fail(seen.saved->cause);
  settled_ = std::exchange(attempt_, std::nullopt)->contents;
  failure_.clear();
  record(*seen.saved);
}

bool DataSaver::may_erase(Saving saving) {
  const Observation& seen = facts_.service.seen();
  const Contents contents{seen.instance, seen.position};
  if (!facts_.capabilities().saves_data || saving == Saving::needless || contents == settled_) return true;
  const bool hopeless =
      impossible_under_ == facts_.settings && !step_.due_or_wake_at(impossible_at_ + kRetryOfImpossible);
  if (attempt_ || hopeless || !retry_.over_or_wake(step_)) return false;
  attempt_ = Attempt{contents, saving, seen.saved ? seen.saved->id : "",
                     step_.run(RunAction{.action = Action::save, .epoch = facts_.cluster_state().epoch()})};
  return false;
}

Reason DataSaver::obstacle(const std::string& active) const {
  return {failure_.empty() ? Why::saving_data : Why::cannot_save, active, failure_};
}

void DataSaver::fail(std::string cause) {
  attempt_.reset();
  failure_ = cause.empty() ? "the copy failed" : std::move(cause);
  retry_.failed(step_.now());
}

void DataSaver::record(const SavedData& saved) {
  const ClusterState& state = facts_.cluster_state();
  const bool kept = saved.outcome == SavedData::Outcome::saved;
  const Reason reason{kept ? Why::data_saved : Why::data_not_saved, state.last_active,
                      kept ? saved.path : saved.cause};
  HistoryEntry entry{
      .kind = "discard", .epoch = state.epoch(), .from = facts_.self.name(), .to = state.last_active};
  const std::optional<std::int64_t> shared = share_of(state, facts_.position);
  if (shared && *shared < facts_.position->offset)
    entry.left_behind = shortfall(*shared, facts_.position->offset);
  if (kept) {
    entry.saved_path = saved.path;
    entry.saved_bytes = saved.bytes;
  }
  reporter_.announce_and_record(reason, std::move(entry));
}

}  // namespace tanist::controller
