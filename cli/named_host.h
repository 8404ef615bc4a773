#pragma once

#include <optional>
#include <string>

namespace tanist::cli {

// An argument of the form [NAME=]HOST.
struct NamedHost {
  std::optional<std::string> name;
  std::string host;

  [[nodiscard]] const std::string& node() const { return name ? *name : host; }
};

// Throws std::invalid_argument if the host is malformed or a wildcard. It does not check the name.
NamedHost read_named_host(const std::string& argument);

}  // namespace tanist::cli
