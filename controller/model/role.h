#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace tanist::controller {

// A sidecar's role. That of its service is a ServiceRole.
enum class Role { starting, standby, electing, fencing, promoting, active, draining, demoting, stopping };

inline constexpr std::array<std::string_view, 9> kRoleWords{
    "starting", "standby", "electing", "fencing", "promoting", "active", "draining", "demoting", "stopping"};

constexpr std::string_view role_word(Role role) { return kRoleWords.at(static_cast<std::size_t>(role)); }

// A word of a later release reads as starting, which promises nothing.
constexpr Role role_named(std::string_view word) {
  for (std::size_t index = 0; index < kRoleWords.size(); ++index) {
    if (word == kRoleWords.at(index)) return static_cast<Role>(index);
  }
  return Role::starting;
}

}  // namespace tanist::controller
