#include "controller/sidecar/notifications.h"

#include <algorithm>
#include <utility>

#include "controller/model/environment.h"
#include "support/log.h"

namespace tanist::controller {
namespace {

constexpr Duration kLastNotificationsTimeout = 2s;

Environment describe_for_hook(const Status& status) {
  const auto active = std::ranges::find(status.nodes, status.active.value_or(""), &NodeStatus::node);
  Environment environment = node_environment(status.cluster, status.self.node, status.epoch);
  environment.insert(environment.end(), {{"TANIST_ROLE", std::string(role_word(status.self.role))},
                                         {"TANIST_REASON_CODE", status.reason_code},
                                         {"TANIST_HEALTH", std::string(to_text(status.self.health))}});
  add_other_node(environment, "ACTIVE", status.active.value_or(""),
                 active != status.nodes.end() ? std::optional(active->address) : std::nullopt);
  return environment;
}

}  // namespace

Notifications::Notifications(asio::io_context& loop, const config::Hooks& hooks)
    : loop_(loop), command_(hooks.notify), timeout_(hooks.timeout) {}

void Notifications::reconfigure(const config::Hooks& hooks) {
  command_ = hooks.notify;
  timeout_ = hooks.timeout;
  if (command_) return;
  waiting_.clear();
  dropped_ = 0;
}

void Notifications::observe(const Status& status) {
  note("health", health_, std::string(to_text(status.self.health)), health_reason_, status);
  note("role", role_, std::string(role_word(status.self.role)), status.reason, status);
  note("active", active_, status.active.value_or(""), status.reason, status);
}

void Notifications::note(const char* event, std::string& known, const std::string& value,
                         const std::string& reason, const Status& status) {
  if (known == value) return;
  const std::string previous = std::exchange(known, value);
  if (!command_) return;
  if (waiting_.size() == kMaxWaitingNotifications) {
    waiting_.pop_front();
    if (dropped_++ == 0) log::warn("The notify hook is too slow, so its oldest events are being dropped.");
  }
  Environment& variables = waiting_.emplace_back(describe_for_hook(status));
  variables.insert(
      variables.end(),
      {{"TANIST_EVENT", event}, {"TANIST_PREVIOUS", previous}, {"TANIST_REASON", log::one_line(reason)}});
  // Later, so that what the change itself calls for goes first.
  if (!running_) next_.after(0s, [this] { run_next(); });
}

void Notifications::run_next() {
  running_.reset();
  if (waiting_.empty()) {
    if (on_finished_) exit_timer_.after(0s, std::exchange(on_finished_, nullptr));
    return;
  }
  ProcessOptions options{.environment = std::move(waiting_.front()), .timeout = timeout_};
  waiting_.pop_front();
  options.environment.emplace_back("TANIST_DROPPED", std::to_string(std::exchange(dropped_, 0)));
  running_.emplace(loop_, *command_, options, [this](const ProcessResult& result) {
    if (!result.ok()) log::warn("The notify hook {}.", result.clause);
    run_next();
  });
}

void Notifications::finish(std::function<void()> done) {
  if (!running_ && waiting_.empty()) return done();
  on_finished_ = std::move(done);
  exit_timer_.after(kLastNotificationsTimeout, [this] {
    log::warn("Stopping with the notify hook unfinished, and {} more events for it.", waiting_.size());
    std::exchange(on_finished_, nullptr)();
  });
}

}  // namespace tanist::controller
