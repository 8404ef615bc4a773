#include "config/commands.h"
#include "controller/fencing/fencer.h"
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

}  // namespace

std::unique_ptr<FenceAttempt> start_fencer(const config::CommandFencer& method, const FenceJob& job) {
  Environment environment = fencing_environment(job.settings, job.run);
  environment.insert(environment.end(), method.environment.begin(), method.environment.end());
  return std::make_unique<CommandAttempt>(method.command, environment, job);
}

// A child does the looking, since the program may be on a mount that hangs.
std::unique_ptr<FenceAttempt> start_check(const config::CommandFencer& method, const CheckJob& job) {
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

}  // namespace tanist::controller
