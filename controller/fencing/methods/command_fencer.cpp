#include "controller/fencing/methods/command_fencer.h"

#include "config/commands.h"
#include "config/fencer_keys.h"
#include "config/values.h"
#include "support/process.h"

namespace tanist::controller {
namespace {

constexpr const char* kFindProgram =
    R"(case $1 in */*) test -f "$1" && test -x "$1" ;; *) command -v -- "$1" ;; esac)";

class CommandAttempt : public FenceAttempt {
 public:
  CommandAttempt(const Command& command, const Environment& environment, const FenceJob& job)
      : process_(job.loop, command, {.environment = environment, .timeout = job.timeout},
                 [done = job.done](const ProcessResult& result) {
                   done(result.ok() ? FenceVerdict::fenced : FenceVerdict::failed,
                        "the command " + result.clause);
                 }) {}

 private:
  Process process_;
};

std::unique_ptr<FenceAttempt> fence_by_command(const config::FenceMethod& settings, const FenceJob& job) {
  const auto& method = settings.as<CommandFencer>();
  Environment environment = fencing_environment(job.settings, job.run);
  environment.insert(environment.end(), method.environment.begin(), method.environment.end());
  return std::make_unique<CommandAttempt>(method.command, environment, job);
}

// A child does the looking, since the program may be on a mount that hangs.
std::unique_ptr<FenceAttempt> check_by_command(const config::FenceMethod& settings, const CheckJob& job) {
  const auto& method = settings.as<CommandFencer>();
  const std::optional<std::string> program = config::first_program(method.command);
  if (!program) return settle_check(job, Readiness::unchecked, "it does not begin with a program's name");
  const auto report = [name = *program, done = job.done](const ProcessResult& result) {
    if (result.ok()) return done(Readiness::ready, name + " is there");
    done(Readiness::failing, result.end == ProcessResult::End::exited
                                 ? name + " is missing or not executable"
                                 : "the search for " + name + " " + result.clause);
  };
  const Command search{{"/bin/sh", "-c", kFindProgram, "sh", *program}, method.command.directory};
  return std::make_unique<SingleStep<Process>>(job.loop, search, ProcessOptions{.timeout = job.timeout},
                                               report);
}

// A fencer runs seldom, and when it matters most, so a missing program is refused now.
config::FenceMethod read_command_method(const config::Layers& keys) {
  CommandFencer method{
      config::read_command(keys["command"], config::MissingProgram::refuse).value_or(Command{})};
  for (const auto& [name, field] : config::entries_of_both(keys, "environment")) {
    if (!config::is_identifier(name, "_") || name.starts_with("TANIST_")) {
      field.refuse("is not a variable that can be set",
                   "use letters, digits and _, and do not start with TANIST_");
    }
    method.environment[name] = field.text().value_or("");
  }
  return method;
}

config::Fencer read_command_fencer(const config::Field& item, Duration timeout) {
  return config::read_by_node(item, "fencing[].nodes.NAME", read_command_method, timeout);
}

std::string describe_command_method(const config::FenceMethod& method) {
  return "command " + config::describe(method.as<CommandFencer>().command);
}

}  // namespace

FencerDescriptor command_fencer_descriptor() {
  return {.section = {.kind = CommandFencer::kKind,
                      .keys = {"fencing[].command", "fencing[].timeout", "fencing[].environment",
                               "fencing[].nodes", "fencing[].nodes.NAME.command",
                               "fencing[].nodes.NAME.environment"},
                      .read = read_command_fencer,
                      .describe = describe_command_method},
          .fence = fence_by_command,
          .check = check_by_command};
}

}  // namespace tanist::controller
