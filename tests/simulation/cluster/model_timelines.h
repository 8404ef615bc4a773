#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "controller/model/observation.h"

namespace tanist::simulation {

// The timeline of a PostgreSQL-like server, and those that it descends from. As there, a timeline is known
// only by its number and its fork, so two servers that take one number at one place pass for each other.
class ModelTimelines {
 public:
  [[nodiscard]] std::int64_t number() const { return forks_.back().number; }

  void fork(std::int64_t least_number, std::int64_t offset) {
    forks_.push_back({std::max(least_number, number() + 1), offset});
  }

  // Where this ancestry leaves the other's timeline: never if it is on it, and at once if it never was.
  [[nodiscard]] std::int64_t leaves(const ModelTimelines& other) const {
    const auto found = std::ranges::find(forks_, other.forks_.back());
    if (found == forks_.end()) return -1;
    return std::next(found) != forks_.end() ? std::next(found)->offset
                                            : std::numeric_limits<std::int64_t>::max();
  }

  // As a standby has it that has come so far.
  [[nodiscard]] ModelTimelines up_to(std::int64_t offset) const {
    ModelTimelines part = *this;
    std::erase_if(part.forks_, [&](const Fork& fork) { return fork.offset > offset; });
    return part;
  }

  [[nodiscard]] controller::Position position(std::int64_t offset) const {
    const auto name = [](const Fork& fork) { return fmt::format("{}/{}", fork.number, fork.offset); };
    return {name(forks_.back()), offset, forks_.size() > 1 ? name(forks_[forks_.size() - 2]) : "",
            forks_.back().offset, number()};
  }

 private:
  struct Fork {
    std::int64_t number = 1;
    std::int64_t offset = 0;

    bool operator==(const Fork&) const = default;
  };

  std::vector<Fork> forks_{Fork{}};
};

}  // namespace tanist::simulation
