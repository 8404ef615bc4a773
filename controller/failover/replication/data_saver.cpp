#include "controller/failover/replication/data_saver.h"

namespace tanist::controller {
namespace {

constexpr Duration kRetryOfImpossible = 5min;

}  // namespace

void DataSaver::collect(Context& context) {
  const Observation& seen = context.service.seen();
  if (!context.traits().saves_data) {
    // Such a preset saves within its follow, and tells of it afterwards.
    if (!seen.saved || seen.saved->outcome == SavedData::Outcome::failed) return;
    if (std::exchange(recorded_id_, seen.saved->id) != seen.saved->id) record(context, *seen.saved);
    return;
  }
  if (!attempt_) return;
  if (const auto started = attempt_->start.take(); started && !started->ok)
    return fail(context, started->detail);
  if (attempt_->start || seen.role == ServiceRole::unknown || !seen.activity.empty()) return;
  if (!seen.saved || seen.saved->id == attempt_->earlier_id) return fail(context, "the copy was cut short");

  const SavedData::Outcome outcome = seen.saved->outcome;
  if (outcome == SavedData::Outcome::impossible && attempt_->saving == Saving::required) {
    impossible_under_ = context.settings;
    impossible_at_ = context.turn.now();
    return fail(context, seen.saved->cause);
  }
  if (outcome == SavedData::Outcome::failed) return fail(context, seen.saved->cause);
  settled_ = std::exchange(attempt_, std::nullopt)->contents;
  failure_.clear();
  record(context, *seen.saved);
}

bool DataSaver::may_erase(Context& context, Saving saving) {
  const Observation& seen = context.service.seen();
  const Contents contents{seen.instance, seen.position};
  if (!context.traits().saves_data || saving == Saving::needless || contents == settled_) return true;
  const bool hopeless =
      impossible_under_ == context.settings && !context.turn.reached(impossible_at_ + kRetryOfImpossible);
  if (attempt_ || hopeless || !retry_.over(context.turn)) return false;
  attempt_ = Attempt{contents, saving, seen.saved ? seen.saved->id : "",
                     context.turn.run(RunAction{.action = Action::save, .epoch = context.history().epoch()})};
  return false;
}

Reason DataSaver::obstacle(const std::string& active) const {
  return {failure_.empty() ? Why::saving_data : Why::cannot_save, active, failure_};
}

void DataSaver::fail(Context& context, std::string cause) {
  attempt_.reset();
  failure_ = cause.empty() ? "the copy failed" : std::move(cause);
  retry_.failed(context.turn.now());
}

void DataSaver::record(Context& context, const SavedData& saved) {
  const Term& term = context.history();
  const bool kept = saved.outcome == SavedData::Outcome::saved;
  const Reason reason{kept ? Why::data_saved : Why::data_not_saved, term.last_active,
                      kept ? saved.path : saved.cause};
  HistoryEntry entry{
      .kind = "discard", .epoch = term.epoch(), .from = context.self.name(), .to = term.last_active};
  const std::optional<std::int64_t> shared = share_of(term, context.position);
  if (shared && *shared < context.position->offset)
    entry.left_behind = shortfall(*shared, context.position->offset);
  if (kept) {
    entry.saved_path = saved.path;
    entry.saved_bytes = saved.bytes;
  }
  context.turn.announce(reason);
  context.record(reason, std::move(entry));
}

}  // namespace tanist::controller
