#pragma once

#include <cstdint>
#include <string>

#include <fmt/core.h>

namespace tanist::controller {

// As PostgreSQL writes it.
inline std::string format_lsn(std::int64_t lsn) {
  return fmt::format("{:X}/{:X}", lsn >> 32, static_cast<std::uint32_t>(lsn));
}

}  // namespace tanist::controller
