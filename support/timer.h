#pragma once

#include <asio/basic_waitable_timer.hpp>

#include "support/time.h"

namespace tanist {

// A wait that began before a suspend still runs its full length afterwards.
using Timer = asio::basic_waitable_timer<Clock>;

}  // namespace tanist
