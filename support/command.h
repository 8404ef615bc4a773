#pragma once

#include <string>
#include <utility>
#include <vector>

namespace tanist {

// A program that the user configured. A shell string is held as {"/bin/sh", "-c", text}.
struct Command {
  std::vector<std::string> argv;
  std::string directory;  // Where it runs: the config file's folder.

  bool operator==(const Command&) const = default;
};

using Environment = std::vector<std::pair<std::string, std::string>>;

}  // namespace tanist
