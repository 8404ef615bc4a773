#pragma once

#include <ctime>

#include "controller/doctor/diagnosis.h"
#include "support/http/message.h"

namespace tanist::controller {

// The status page, whole. It loads nothing but itself, again and again.
WebResponse status_page(const StatusSnapshot& snapshot, const Survey& survey, const Diagnosis& diagnosis,
                        std::time_t now);

}  // namespace tanist::controller
