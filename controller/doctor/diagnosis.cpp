#include "controller/doctor/diagnosis.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

namespace tanist::controller {
namespace {

constexpr const char* kSilent = "sidecar_silent";

std::string loss_text(const Loss& loss) {
  if (!loss.window) return "The service reports no replication position, so any loss of data is unknown.";
  if (*loss.window == Duration::zero()) return "No acknowledged write is lost.";
  return fmt::format(
      "Writes that it has not received are lost: {}{} at the last look, and at worst the last {}.",
      loss.lag.value_or(0), loss.unit.empty() ? "" : " " + loss.unit, to_text(*loss.window));
}

class Examination {
 public:
  Examination(const StatusSnapshot& snapshot, const Survey& survey)
      : snapshot_(snapshot), status_(snapshot.status), survey_(survey) {}

  Diagnosis conclude(Instant now) && {
    const bool stalled = now > snapshot_.live_until;
    if (stalled)
      add(Severity::problem, "sidecar", status_.self.node, "controller_stalled",
          "Its controller has stalled.");
    if (status_.paused)
      add(Severity::problem, "limits", "", code_of(Why::paused),
          "The cluster is paused until `tanist resume`.");
    if (!status_.managed)
      add(Severity::problem, "limits", "", code_of(Why::left),
          "The cluster is not managed until `tanist adopt`.");
    judge_ensemble();
    if (!stalled && status_.connected && status_.managed) {
      status_.active ? judge_nodes() : explain_vacancy();
      judge_settings();
      judge_gateways();
      judge_limits();
    }
    const auto problem = std::ranges::find(result_.findings, Severity::problem, &Finding::severity);
    if (problem != result_.findings.end()) {
      result_.summary = (problem->node.empty() ? "" : problem->node + ": ") + problem->text;
      return std::move(result_);
    }
    result_.successor = able_.front()->node;
    estimate_outages();
    estimate_loss();
    result_.summary =
        fmt::format("If {} is lost, {} takes over, within {} at worst. {}", *status_.active,
                    *result_.successor, to_text(result_.worst_outage()), loss_text(result_.loss));
    return std::move(result_);
  }

 private:
  void add(Severity severity, std::string topic, std::string node, std::string_view code, std::string text) {
    result_.findings.push_back(
        {severity, std::move(topic), std::move(node), std::string(code), std::move(text)});
  }

  void add_all(const std::vector<Finding>& findings) {
    result_.findings.insert(result_.findings.end(), findings.begin(), findings.end());
  }

  [[nodiscard]] const Checkup* checkup_of(const std::string& node) const {
    const auto found = survey_.checkups.find(node);
    return found != survey_.checkups.end() ? &found->second : nullptr;
  }

  [[nodiscard]] NodeStatus status_of(const std::string& node) const {
    const auto found = std::ranges::find(status_.nodes, node, &NodeStatus::node);
    return found != status_.nodes.end() ? *found : NodeStatus{};
  }

  [[nodiscard]] std::string silence_of(const std::string& node) const {
    const auto found = survey_.silences.find(node);
    return fmt::format("Its sidecar cannot be asked: {}.",
                       found != survey_.silences.end() ? found->second : "it has no session");
  }

  void judge_ensemble() {
    ActiveHost host;
    if (status_.active) {
      const Checkup* active = checkup_of(*status_.active);
      host = {*status_.active, status_of(*status_.active).address.host,
              active != nullptr ? active->member : 0};
    }
    add_all(judge_quorum(survey_.ensemble, host));
    add_all(judge_own_member(survey_.ensemble, status_.self.node,
                             snapshot_.settings->coordination.session_timeout));
    if (!status_.connected)
      add(Severity::problem, "quorum", status_.self.node, code_of(Why::no_ensemble),
          "It has no contact with the ensemble.");
  }

  void explain_vacancy() {
    add(Severity::problem, "active", "", "no_active", "No node is active.");
    for (const NodeStatus& node : status_.nodes) {
      const Checkup* checkup = checkup_of(node.node);
      add(Severity::warning, "standby", node.node, checkup != nullptr ? checkup->reason_code : kSilent,
          checkup != nullptr ? checkup->reason : silence_of(node.node));
      if (checkup != nullptr) add_all(checkup->findings);
    }
    note_absences();
  }

  void judge_nodes() {
    if (const Checkup* active = checkup_of(*status_.active)) {
      const bool well = status_of(active->node).health == healthcheck::State::healthy;
      add(well ? Severity::ok : Severity::warning, "active", active->node, active->reason_code,
          active->reason);
      add_all(active->findings);
    } else {
      add(Severity::problem, "active", *status_.active, kSilent, silence_of(*status_.active));
    }
    for (const std::string& writer : snapshot_.forecast.writers)
      add(Severity::problem, "standby", writer, code_of(Why::other_service_active),
          "Its service may be taking writes, so nobody would be promoted.");

    const std::size_t first = result_.findings.size();
    for (const std::string& standby : snapshot_.forecast.succession) judge_standby(standby);
    if (!able_.empty()) forgive_from(first);
    if (snapshot_.forecast.succession.empty())
      add(Severity::problem, "standby", "", "no_standby", "There is no standby.");
    note_absences();
  }

  void judge_standby(const std::string& node) {
    const Checkup* checkup = checkup_of(node);
    if (checkup == nullptr) return add(Severity::problem, "standby", node, kSilent, silence_of(node));
    if (checkup->active != status_.active) {
      return add(Severity::problem, "standby", node, "active_differs",
                 fmt::format("It does not see {} as the active. {}", *status_.active, checkup->reason));
    }
    add_all(checkup->findings);
    if (!has_problem(checkup->findings)) {
      able_.push_back(checkup);
    } else if (checkup->competes && able_.empty()) {
      false_starts_ += checkup->limits.fence + checkup->limits.elect + checkup->limits.promote;
    }
  }

  // One standby that can take over is enough, and one with priority 0 was never meant to.
  void forgive_from(std::size_t first) {
    for (Finding& finding : std::span(result_.findings).subspan(first)) {
      if (finding.severity != Severity::problem) continue;
      const bool meant =
          finding.code == code_of(Why::never_promoted) || finding.code == code_of(Why::drained);
      finding.severity = meant ? Severity::ok : Severity::warning;
    }
  }

  void note_absences() {
    for (const std::string& node : snapshot_.forecast.absent) {
      if (node != status_.active)
        add(Severity::warning, "standby", node, "node_absent", "It has no session with the ensemble.");
    }
  }

  void judge_settings() {
    for (const auto& [name, values] : status_.differing_settings) {
      add(Severity::warning, "service", "", "settings_differ",
          fmt::format("The nodes differ in {}: {}.", name, describe_difference(values, status_.nodes)));
    }
  }

  void judge_gateways() {
    if (std::ranges::none_of(status_.nodes, [](const NodeStatus& node) { return node.gateway.has_value(); }))
      return;
    for (const NodeStatus& node : status_.nodes) {
      if (node.gateway || node.priority == 0) continue;
      add(Severity::warning, "gateway", node.node, "gateway_missing",
          "It has no service.gateway, though others have, so as the active it would protect no write.");
    }
  }

  void judge_limits() {
    if (status_.paused) return;
    add(Severity::ok, "limits", "", "within_limits",
        fmt::format("Not paused. Promotions in the last minute: {} of {} allowed.",
                    snapshot_.forecast.recent_failovers, snapshot_.settings->failover.max_per_minute));
  }

  // Positions move, so any of the able standbys may be the one.
  [[nodiscard]] Duration longest(Duration StepLimits::* step) const {
    Duration most{};
    for (const Checkup* standby : able_) most = std::max(most, standby->limits.*step);
    return most;
  }

  void estimate_outages() {
    const StepLimits& active = checkup_of(*status_.active)->limits;
    result_.outages = {
        {"host lost", {{"detect", longest(&StepLimits::expire)}, {"fence", longest(&StepLimits::fence)}}},
        {"service hung", {{"detect", active.notice}, {"demote", active.demote}}}};
    for (Outage& outage : result_.outages) {
      if (false_starts_ > Duration::zero()) outage.steps.push_back({"failed attempts", false_starts_});
      outage.steps.push_back({"elect", longest(&StepLimits::elect)});
      outage.steps.push_back({"promote", longest(&StepLimits::promote)});
    }
  }

  void estimate_loss() {
    const Checkup& active = *checkup_of(*status_.active);
    Loss& loss = result_.loss;
    loss = {.lag = status_of(*result_.successor).lag, .unit = active.counts_bytes ? "bytes" : ""};
    const bool bypassed = std::ranges::count(active.findings, kGatewayBypassed, &Finding::code) > 0;
    if (snapshot_.forecast.synchronous && !bypassed) {
      loss.window = Duration::zero();
    } else if (loss.lag && active.limits.exposure > Duration::zero()) {
      loss.window = active.limits.exposure;
    }
  }

  const StatusSnapshot& snapshot_;
  const Status& status_;
  const Survey& survey_;
  Diagnosis result_;
  std::vector<const Checkup*> able_;  // The best first.
  Duration false_starts_{};           // Of standbys that go before it, and fail.
};

}  // namespace

Duration Outage::total() const {
  Duration sum{};
  for (const Step& step : steps) sum += step.limit;
  return sum;
}

Duration Diagnosis::worst_outage() const {
  Duration worst{};
  for (const Outage& outage : outages) worst = std::max(worst, outage.total());
  return worst;
}

Diagnosis diagnose(const StatusSnapshot& snapshot, const Survey& survey, Instant now) {
  return Examination(snapshot, survey).conclude(now);
}

}  // namespace tanist::controller
