#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "controller/fencing/fencer.h"
#include "controller/fencing/methods/poll_until_confirmed.h"

namespace tanist::controller {
namespace {

constexpr int kAgentFailed = 1;
constexpr int kAgentSeesOff = 2;
constexpr std::string_view kUsageHint = "Please use '-h' for usage";

bool exited_with(const ProcessResult& result, int code) {
  return result.end == ProcessResult::End::exited && result.code == code;
}

// The action is always sent, since an agent's default is to reboot.
std::string agent_input(const config::AgentFencer& agent, std::string_view action) {
  std::string input = fmt::format("action={}\n", action);
  for (const config::NamedTexts* texts : {&agent.parameters, &agent.secrets}) {
    for (const auto& [name, value] : *texts) input += fmt::format("{}={}\n", name, value);
  }
  return input;
}

// Agents repeat the lines of their input that they do not understand.
std::string agent_clause(const config::AgentFencer& agent, const ProcessResult& result) {
  const bool tells_secret = std::ranges::any_of(agent.secrets, [&](const auto& secret) {
    const std::string_view whole = secret.second;
    const std::size_t start = std::min(whole.find_first_not_of(" \t"), whole.size());
    return result.errors.find(whole.substr(start, whole.find_last_not_of(" \t") + 1 - start)) !=
           std::string::npos;
  });
  const std::string ending = result.clause.substr(0, result.clause.find(" ("));
  if (tells_secret) return ending + " (its message holds a secret)";
  // They give the cause on the line before this hint.
  const std::size_t hint = result.errors.rfind(kUsageHint);
  if (hint == std::string::npos) return result.clause;
  return ending + quoted_last_line(result.errors.substr(0, result.errors.rfind('\n', hint)));
}

class AgentAttempt : public FenceAttempt {
 public:
  AgentAttempt(config::AgentFencer agent, const FenceJob& job)
      : loop_(job.loop),
        agent_(std::move(agent)),
        options_{.environment = fencing_environment(job.settings, job.run), .timeout = job.timeout},
        poll_(job, "the agent " + agent_.program.argv.front()) {
    run("off", [this](const ProcessResult& result) { on_off(result); });
  }

 private:
  void run(std::string_view action, Process::Done done) {
    options_.input = agent_input(agent_, action);
    process_.emplace(loop_, agent_.program, options_, std::move(done));
  }

  // Some agents fail to turn off what is off already, so a plain failure earns one look at the status.
  // Any other does not: a script that is broken exits with 2 whatever it is asked.
  void on_off(const ProcessResult& result) {
    const std::string clause = "off " + agent_clause(agent_, result);
    if (!result.ok() && !exited_with(result, kAgentFailed))
      return poll_.conclude(FenceVerdict::failed, "failed: " + clause);
    if (!result.ok()) refusal_ = clause;
    poll_.note(clause);
    ask_status();
  }

  void ask_status() {
    run("status", [this](const ProcessResult& result) {
      if (exited_with(result, kAgentSeesOff)) return poll_.conclude(FenceVerdict::fenced, "reports it off");
      if (refusal_) return poll_.conclude(FenceVerdict::failed, "failed: " + *refusal_);
      poll_.ask_again(result.ok() ? "it is still on" : "status " + agent_clause(agent_, result),
                      [this] { ask_status(); });
    });
  }

  asio::io_context& loop_;
  config::AgentFencer agent_;
  ProcessOptions options_;
  std::optional<std::string> refusal_;
  PollUntilConfirmed poll_;
  std::optional<Process> process_;
};

}  // namespace

std::unique_ptr<FenceAttempt> start_fencer(const config::AgentFencer& method, const FenceJob& job) {
  return std::make_unique<AgentAttempt>(method, job);
}

// Fencing ends only with `status`. An agent that lacks it, as fence_kdump does, would still pass `monitor`.
std::unique_ptr<FenceAttempt> start_check(const config::AgentFencer& method, const CheckJob& job) {
  const ProcessOptions options{.environment = fencing_environment(job.settings, job.run),
                               .input = agent_input(method, "status"),
                               .timeout = job.timeout};
  const auto report = [method, done = job.done](const ProcessResult& result) {
    if (result.ok()) return done(Readiness::ready, "status shows the host on");
    const std::string clause = "status " + agent_clause(method, result);
    done(Readiness::failing,
         exited_with(result, kAgentSeesOff) ? fmt::format("{}, which {}", clause, kSeenOffWhileUp) : clause);
  };
  return std::make_unique<SingleStep<Process>>(job.loop, method.program, options, report);
}

}  // namespace tanist::controller
