#include "config/commands.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fmt/core.h>
#include <unistd.h>

#include "config/text.h"
#include "config/values.h"

namespace tanist::config {
namespace {

bool can_run(const std::filesystem::path& program) {
  std::error_code unknown;
  return std::filesystem::is_regular_file(program, unknown) && access(program.c_str(), X_OK) == 0;
}

void check_program(const Field& field, const std::string& program, bool refuse) {
  const std::string reason = why_it_cannot_run(program, field.source().directory);
  if (reason.empty()) return;
  const std::string cause = fmt::format("runs {}, which {}", in_quotes(program), reason);
  const std::string fix =
      fmt::format("name an executable file; a relative path counts from {}", field.source().directory);
  if (refuse) {
    field.refuse(cause, fix);
  } else {
    field.warn(cause, fix);
  }
}

constexpr std::string_view kShellWords =
    " . : alias break case cd command continue eval exec exit export for function getopts hash if local read "
    "readonly "
    "return set shift source time times trap type ulimit umask unalias unset until wait while echo false "
    "kill printf pwd test true ";

// The first word, when the shell would take it as it stands for the name of a program.
std::optional<std::string> leading_program(std::string_view script) {
  const std::string_view word = script.substr(0, script.find_first_of(" \t\r\n;&|<>"));
  if (word.empty() || contains(kShellWords, fmt::format(" {} ", word)) ||
      word.find_first_of("$`'\"\\*?[]{}()~=#!") != std::string_view::npos) {
    return std::nullopt;
  }
  return std::string(word);
}

std::optional<Command> read_argv(const Field& field, MissingProgram policy) {
  const std::vector<Field> items = field.items();
  Command command{.directory = field.source().directory};
  for (const Field& item : items) {
    const bool blank_argument =
        item.is(Value::Kind::text) && trimmed(item.raw_text()).empty() && !command.argv.empty();
    const auto argument = blank_argument ? item.raw_text() : item.text();
    if (!argument) return std::nullopt;
    command.argv.push_back(*argument);
  }
  if (items.empty()) return std::nullopt;
  check_program(field, command.argv.front(), policy != MissingProgram::warn);
  return command;
}

}  // namespace

std::string why_it_cannot_run(const std::string& program, const std::string& from) {
  const std::filesystem::path directory = from;
  if (contains(program, "/")) {
    std::error_code unknown;
    if (can_run(directory / program)) return "";
    return std::filesystem::exists(directory / program, unknown) ? "is not executable" : "does not exist";
  }
  const char* search_path = std::getenv("PATH");
  const bool found = std::ranges::any_of(split(search_path != nullptr ? search_path : "/bin:/usr/bin", ':'),
                                         [&](auto folder) { return can_run(directory / folder / program); });
  return found ? "" : "does not exist on PATH";
}

std::optional<std::string> first_program(const Command& command) {
  const bool is_script = command.argv.size() == 3 && command.argv[0] == "/bin/sh" && command.argv[1] == "-c";
  return is_script ? leading_program(trimmed(command.argv.back())) : command.argv.front();
}

Command require_program(const Field& field, const std::string& program) {
  check_program(field, program, true);
  return {.argv = {program}, .directory = field.source().directory};
}

std::optional<Command> read_command(const Field& field, MissingProgram policy) {
  if (field.is(Value::Kind::list)) return read_argv(field, policy);
  const auto script = field.text();
  if (!script) return std::nullopt;
  if (contains(*script, "\u201c") || contains(*script, "\u2018")) {
    field.warn("holds curly quotes, which the shell takes for ordinary letters", "retype the quotes");
  }
  const auto program = leading_program(trimmed(*script));
  if (program) check_program(field, *program, policy == MissingProgram::refuse);
  return Command{.argv = {"/bin/sh", "-c", *script}, .directory = field.source().directory};
}

std::string describe(const Command& command) {
  const bool is_script = command.argv.size() == 3 && command.argv[0] == "/bin/sh" && command.argv[1] == "-c";
  if (!is_script) return fmt::format("[{}{}]", command.argv.front(), command.argv.size() > 1 ? ", ..." : "");
  const std::string_view script = trimmed(command.argv.back());
  const std::string_view program = script.substr(0, script.find_first_of(" \t\n="));
  if (program == script) return std::string(program);
  return fmt::format("{} ... ({} bytes)", program, script.size());
}

}  // namespace tanist::config
