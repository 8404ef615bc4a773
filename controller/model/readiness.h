#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace tanist::controller {

enum class Readiness { unchecked, ready, failing };

inline constexpr std::array kReadinesses{Readiness::unchecked, Readiness::ready, Readiness::failing};

constexpr std::string_view readiness_word(Readiness readiness) {
  if (readiness == Readiness::unchecked) return "unchecked";
  return readiness == Readiness::ready ? "ready" : "failing";
}

// What the last check found of one entry of the fencing list, against one node.
struct FencerReadiness {
  std::size_t fencer = 0;  // Its place in the list, from 1.
  std::string kind;        // Its key in the config file.
  std::string target;
  Readiness state = Readiness::unchecked;
  std::string detail;  // The evidence or the cause, as a clause.
};

}  // namespace tanist::controller
