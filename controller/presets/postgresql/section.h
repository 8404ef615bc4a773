#pragma once

#include <string>
#include <vector>

#include "config/field.h"
#include "config/preset.h"

// The service section of a config for PostgreSQL.
namespace tanist::controller::postgresql {

// Also refuses a version or a layout of PostgreSQL that the preset could not drive.
config::Preset read_section(const config::Field& service, const Endpoint& node_address);
std::vector<std::string> describe_section(const config::Preset& preset);

}  // namespace tanist::controller::postgresql
