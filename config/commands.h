#pragma once

#include <optional>
#include <string>

#include "support/command.h"

namespace tanist::config {

// The program that a command runs first. Nothing for a shell string whose first word does not name one.
std::optional<std::string> first_program(const Command& command);
// A predicate, such as "is not executable". Empty when nothing stands in the way.
std::string why_it_cannot_run(const std::string& program, const std::string& from);

// For a summary: the program without its arguments, where users put secrets.
std::string describe(const Command& command);

}  // namespace tanist::config
