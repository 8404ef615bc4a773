#pragma once

#include <functional>
#include <string>

#include <CLI/CLI.hpp>

namespace tanist::cli {

using AddCommand = std::function<CLI::App*(const std::string& name, const std::string& description)>;

// Adds the subcommands that ask a sidecar to do something. The one that is parsed sets `chosen`, which reads
// `config_file` when it runs.
void add_operator_requests(const AddCommand& add, const std::string& config_file,
                           std::function<int()>& chosen);

}  // namespace tanist::cli
