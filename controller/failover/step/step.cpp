#include "controller/failover/step/step.h"

#include <fmt/chrono.h>

namespace tanist::controller {
namespace {

template <typename Slots, typename Answer>
void fill_slot(Slots& slots, std::uint64_t id, const Answer& answer) {
  const auto entry = slots.extract(id);
  if (entry.empty()) return;
  if (const auto slot = entry.mapped().lock()) *slot = answer;
}

}  // namespace

template <typename Answer>
Pending<Answer> Step::expect(Slots<Answer>& slots) {
  Pending<Answer> pending;
  pending.slot_ = std::make_shared<std::optional<Answer>>();
  pending.id_ = ++last_id_;
  slots.emplace(pending.id_, pending.slot_);
  return pending;
}

std::string Step::date() const { return fmt::format("{:%FT%TZ}", fmt::gmtime(date_)); }

void Step::emit(Effect effect) { decision_.effects.push_back(std::move(effect)); }

Pending<wire::Reply> Step::ask(wire::Request request) {
  Pending<wire::Reply> pending = expect(replies_);
  emit(AskEnsemble{pending.id(), std::move(request)});
  return pending;
}

Pending<ActionFinished> Step::run(RunAction action) {
  Pending<ActionFinished> pending = expect(actions_);
  action.id = pending.id();
  emit(std::move(action));
  return pending;
}

Pending<FencerFinished> Step::run(RunFencer fencer) {
  Pending<FencerFinished> pending = expect(fencers_);
  fencer.id = pending.id();
  emit(std::move(fencer));
  return pending;
}

Pending<PledgeAnswer> Step::run(AskPledge ask) {
  Pending<PledgeAnswer> pending = expect(pledges_);
  ask.id = pending.id();
  emit(std::move(ask));
  return pending;
}

Pending<Sighting> Step::run(CallService call) {
  Pending<Sighting> pending = expect(sightings_);
  call.id = pending.id();
  emit(std::move(call));
  return pending;
}

void Step::deliver(const ServiceAnswered& answer) { fill_slot(sightings_, answer.id, answer.sighting); }
void Step::deliver(const EnsembleReplied& answer) { fill_slot(replies_, answer.id, answer.reply); }
void Step::deliver(const ActionFinished& answer) { fill_slot(actions_, answer.id, answer); }
void Step::deliver(const FencerFinished& answer) { fill_slot(fencers_, answer.id, answer); }
void Step::deliver(const PledgeAnswered& answer) { fill_slot(pledges_, answer.id, answer.answer); }

void Step::cancel(Pending<FencerFinished>& fencer) {
  if (fencers_.erase(fencer.id()) != 0) emit(CancelFencer{fencer.id()});
  fencer = {};
}

}  // namespace tanist::controller
