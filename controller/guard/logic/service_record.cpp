#include "controller/guard/logic/service_record.h"

#include <utility>

namespace tanist::controller {

void ServiceRecord::inherit(const Handoff& handoff, bool killable) {
  promotion_in_doubt_ |= handoff.promotion_in_doubt;
  if (!process_.empty()) return;
  process_ = handoff.process;
  killable_ |= killable;
}

void ServiceRecord::on_look(const LookResult& look) {
  looked_at_ = true;
  role_ = look.observation.role;
  if (role_ != ServiceRole::unknown) out_of_role_ = role_ != ServiceRole::active;
  killable_ = look.observation.killable;
  if (!look.process.empty()) process_ = look.process;
  hook_times_ = look.observation.hook_times;
  if (look.failure.empty() && !look.partial) usual_look_ = hook_times_.look;
}

void ServiceRecord::on_task_started(TaskKind kind) {
  promoting_ = kind == TaskKind::promote;
  if (!promoting_) return;
  role_ = ServiceRole::unknown;
  out_of_role_ = false;
}

void ServiceRecord::on_task_ended(const TaskResult& result) {
  if (std::exchange(promoting_, false) && !result.ok && !result.refused) promotion_in_doubt_ = true;
}

void ServiceRecord::on_demoted() {
  out_of_role_ = true;
  promotion_in_doubt_ = false;
}

}  // namespace tanist::controller
