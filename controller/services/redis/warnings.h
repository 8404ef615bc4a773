#pragma once

#include <string>

#include "controller/services/redis/connection.h"

namespace tanist::controller::redis {

// Logs the settings under which this server could take writes without the lock.
void warn_of_unsafe_settings(Connection& connection, const std::string& name);

}  // namespace tanist::controller::redis
