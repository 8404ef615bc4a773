#pragma once

#include <string>

#include "controller/guard/logic/marker.h"
#include "controller/model/task.h"

namespace tanist::controller {

// What a guard has learnt of its service, from its looks, its promotions and the guard before it.
class ServiceRecord {
 public:
  // A process that this guard already knows of stands.
  void inherit(const Handoff& handoff, bool killable);
  void on_look(const LookResult& look);
  void on_task_started(TaskKind kind);
  void on_task_ended(const TaskResult& result);
  void on_demoted();

  [[nodiscard]] Handoff handoff() const { return {process_, promoting_ || promotion_in_doubt_}; }
  [[nodiscard]] const std::string& process() const { return process_; }
  [[nodiscard]] bool looked_at() const { return looked_at_; }
  [[nodiscard]] bool seen_active() const { return role_ == ServiceRole::active; }
  [[nodiscard]] bool killable() const { return killable_; }
  [[nodiscard]] const HookTimes& hook_times() const { return hook_times_; }
  // A promotion timed out or was cut short, so it may take effect after a look has found a standby.
  [[nodiscard]] bool promotion_in_doubt() const { return promotion_in_doubt_; }
  // True of a service that has not been seen at all.
  [[nodiscard]] bool may_be_promoted() const {
    return role_ != ServiceRole::stopped && (!out_of_role_ || promotion_in_doubt_);
  }
  // How long a look may take before it counts as hung.
  [[nodiscard]] Duration look_timeout() const { return kLookTimeout + usual_look_ * 3 / 2; }

  static constexpr Duration kLookTimeout = 1s;

 private:
  std::string process_;
  ServiceRole role_ = ServiceRole::unknown;  // At the latest look, unless a promotion has begun since.
  HookTimes hook_times_;
  Duration usual_look_{};
  bool looked_at_ = false;
  bool killable_ = false;
  bool out_of_role_ = false;  // It was, and has been neither promoted nor seen active since.
  bool promoting_ = false;
  bool promotion_in_doubt_ = false;
};

}  // namespace tanist::controller
