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
Pending<Answer> Turn::expect(Slots<Answer>& slots) {
  Pending<Answer> pending;
  pending.slot_ = std::make_shared<std::optional<Answer>>();
  pending.id_ = ++last_id_;
  slots.emplace(pending.id_, pending.slot_);
  return pending;
}

std::string Turn::date() const { return fmt::format("{:%FT%TZ}", fmt::gmtime(date_)); }

void Turn::emit(Effect effect) { decision_.effects.push_back(std::move(effect)); }

Pending<wire::Reply> Turn::ask(wire::Request request) {
  Pending<wire::Reply> pending = expect(replies_);
  emit(AskEnsemble{pending.id(), std::move(request)});
  return pending;
}

Pending<ActionFinished> Turn::run(RunAction action) {
  Pending<ActionFinished> pending = expect(actions_);
  action.id = pending.id();
  emit(std::move(action));
  return pending;
}

Pending<FencerFinished> Turn::run(RunFencer fencer) {
  Pending<FencerFinished> pending = expect(fencers_);
  fencer.id = pending.id();
  emit(std::move(fencer));
  return pending;
}

Pending<PledgeAnswer> Turn::run(AskPledge ask) {
  Pending<PledgeAnswer> pending = expect(pledges_);
  ask.id = pending.id();
  emit(std::move(ask));
  return pending;
}

Pending<Sighting> Turn::run(CallService call) {
  Pending<Sighting> pending = expect(sightings_);
  call.id = pending.id();
  emit(std::move(call));
  return pending;
}

void Turn::deliver(const ServiceAnswered& answer) { fill_slot(sightings_, answer.id, answer.sighting); }
void Turn::deliver(const EnsembleReplied& answer) { fill_slot(replies_, answer.id, answer.reply); }
void Turn::deliver(const ActionFinished& answer) { fill_slot(actions_, answer.id, answer); }
void Turn::deliver(const FencerFinished& answer) { fill_slot(fencers_, answer.id, answer); }
void Turn::deliver(const PledgeAnswered& answer) { fill_slot(pledges_, answer.id, answer.answer); }

void Turn::cancel(Pending<FencerFinished>& fencer) {
  if (fencers_.erase(fencer.id()) != 0) emit(CancelFencer{fencer.id()});
  fencer = {};
}

}  // namespace tanist::controller
