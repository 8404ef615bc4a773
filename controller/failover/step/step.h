#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "controller/failover/step/events.h"

namespace tanist::controller {

// The answer to a slow effect, which its owner looks for on each step. Dropping it abandons the
// answer, so a late one can never reach a state that has moved on.
template <typename Answer>
class Pending {
 public:
  // Whether something was asked and its answer has not been taken.
  explicit operator bool() const { return slot_ != nullptr; }
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] bool answered() const { return slot_ && slot_->has_value(); }

  std::optional<Answer> take() {
    if (!answered()) return std::nullopt;
    return std::move(*std::exchange(slot_, nullptr));
  }

 private:
  friend class Step;
  std::shared_ptr<std::optional<Answer>> slot_;
  std::uint64_t id_ = 0;
};

// The time, the effects and the next wake-up of the step under way. The controller's parts are
// level-triggered: on every event each looks at the facts, and does whatever they now call for.
class Step {
 public:
  void begin(Instant now, std::time_t date) {
    now_ = now;
    date_ = date;
  }

  Decision end() { return std::exchange(decision_, {}); }

  [[nodiscard]] Instant now() const { return now_; }
  // In ISO 8601. It is for the record, and decides nothing.
  [[nodiscard]] std::string date() const;

  // Asks for another step at that time, unless it has come already.
  void wake_at(Instant when) {
    if (when > now_) decision_.wake_at = std::min(decision_.wake_at, when);
  }
  // For a part that waits: true once that time has come, and until then it asks to be woken.
  [[nodiscard]] bool due_or_wake_at(Instant when) {
    wake_at(when);
    return now_ >= when;
  }

  void emit(Effect effect);
  void announce(Reason reason) { emit(Announce{std::move(reason)}); }

  // Only store/ calls this.
  Pending<wire::Reply> ask(wire::Request request);
  // A look at the local service that begins after this call.
  Pending<ActionFinished> observe() { return run(RunAction{.action = Action::observe}); }
  Pending<ActionFinished> run(RunAction action);
  Pending<FencerFinished> run(RunFencer fencer);
  Pending<PledgeAnswer> run(AskPledge ask);
  Pending<Sighting> run(CallService call);

  void deliver(const EnsembleReplied& answer);
  void deliver(const ActionFinished& answer);
  void deliver(const FencerFinished& answer);
  void deliver(const PledgeAnswered& answer);
  void deliver(const ServiceAnswered& answer);
  void cancel(Pending<FencerFinished>& fencer);

 private:
  template <typename Answer>
  using Slots = std::map<std::uint64_t, std::weak_ptr<std::optional<Answer>>>;

  template <typename Answer>
  Pending<Answer> expect(Slots<Answer>& slots);

  Instant now_;
  std::time_t date_ = 0;
  Decision decision_;
  std::uint64_t last_id_ = 0;
  Slots<wire::Reply> replies_;
  Slots<ActionFinished> actions_;
  Slots<FencerFinished> fencers_;
  Slots<PledgeAnswer> pledges_;
  Slots<Sighting> sightings_;
};

}  // namespace tanist::controller
