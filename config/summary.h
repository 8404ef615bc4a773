#pragma once

#include <string>

#include "config/catalog.h"
#include "config/settings.h"

namespace tanist::config {

// What was understood of a file, defaults included, a few lines long, so that a misreading shows.
// It leaves out secrets, and the arguments of commands and queries of URLs, where users put them.
std::string summary(const Settings& settings, const Catalog& catalog);
std::string summary(const MemberSettings& settings);

}  // namespace tanist::config
