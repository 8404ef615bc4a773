#include "controller/fencing/methods/agent_fencer.h"

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>

#include "config/commands.h"
#include "config/fencer_keys.h"
#include "config/text.h"
#include "config/values.h"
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
std::string agent_input(const AgentFencer& agent, std::string_view action) {
  std::string input = fmt::format("action={}\n", action);
  for (const config::NamedTexts* texts : {&agent.parameters, &agent.secrets}) {
    for (const auto& [name, value] : *texts) input += fmt::format("{}={}\n", name, value);
  }
  return input;
}

// Agents repeat the lines of their input that they do not understand.
std::string agent_clause(const AgentFencer& agent, const ProcessResult& result) {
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
  AgentAttempt(AgentFencer agent, const FenceJob& job)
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
  AgentFencer agent_;
  ProcessOptions options_;
  std::optional<std::string> refusal_;
  PollUntilConfirmed poll_;
  std::optional<Process> process_;
};

std::unique_ptr<FenceAttempt> fence_by_agent(const config::FenceMethod& settings, const FenceJob& job) {
  const auto& method = settings.as<AgentFencer>();
  return std::make_unique<AgentAttempt>(method, job);
}

// Fencing ends only with `status`. An agent that lacks it, as fence_kdump does, would still pass `monitor`.
std::unique_ptr<FenceAttempt> check_by_agent(const config::FenceMethod& settings, const CheckJob& job) {
  const auto& method = settings.as<AgentFencer>();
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

void check_parameter_name(const std::string& name, const config::Field& field) {
  if (!config::is_identifier(name, "-_")) {
    field.refuse("is not the name of a parameter", "use letters, digits, _ and -");
  } else if (config::lowered(name) == "action" || config::lowered(name) == "option") {
    field.refuse("cannot be set: Tanist sends off, and then status", "remove it");
  }
}

bool names_a_secret(const std::string& name) {
  constexpr std::array kEndings{"password", "passwd", "secret", "secret_key", "token"};
  return std::ranges::any_of(kEndings,
                             [&](const char* ending) { return config::lowered(name).ends_with(ending); });
}

config::FenceMethod read_agent_method(const config::Layers& keys) {
  AgentFencer agent;
  keys["program"].require("name a fence agent, like /usr/sbin/fence_ipmilan");
  if (const auto program = keys["program"].word())
    agent.program = config::require_program(keys["program"], *program);
  for (const auto& [name, field] : config::entries_of_both(keys, "parameters")) {
    check_parameter_name(name, field);
    if (names_a_secret(name))
      field.refuse("would keep a secret in this file", "name its file under secret_files");
    agent.parameters[name] = config::read_one_line(field);
  }
  for (const auto& [name, field] : config::entries_of_both(keys, "secret_files")) {
    check_parameter_name(name, field);
    if (agent.parameters.contains(name)) field.refuse("is also among the parameters", "keep one of the two");
    agent.secrets[name] = config::read_secret(field).value_or("");
  }
  return agent;
}

config::Fencer read_agent_fencer(const config::Field& item, Duration timeout) {
  config::Fencer fencer = config::read_section_by_node(item, "agent", read_agent_method, timeout);
  config::require_distinct_nodes(item["agent"]["nodes"], fencer, [](const config::FenceMethod& method) {
    const auto& agent = method.as<AgentFencer>();
    return fmt::format("{}\n{}", fmt::join(agent.program.argv, " "), config::as_lines(agent.parameters));
  });
  return fencer;
}

std::string describe_agent_method(const config::FenceMethod& method) {
  return "agent " + config::describe(method.as<AgentFencer>().program);
}

}  // namespace

FencerDescriptor agent_fencer_descriptor() {
  return {.section = {.kind = AgentFencer::kKind,
                      .keys = {"fencing[].agent", "fencing[].agent.program", "fencing[].agent.parameters",
                               "fencing[].agent.secret_files", "fencing[].agent.timeout",
                               "fencing[].agent.nodes"},
                      .read = read_agent_fencer,
                      .describe = describe_agent_method},
          .fence = fence_by_agent,
          .check = check_by_agent};
}

}  // namespace tanist::controller
