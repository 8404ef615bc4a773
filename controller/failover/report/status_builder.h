#pragma once

#include "controller/failover/facts/facts.h"
#include "controller/failover/store/lock_holder.h"
#include "controller/model/status.h"

namespace tanist::controller {

// What /status shows, less the history. `lock_holder` is null unless this node has claimed the lock.
Status build_status(const Facts& facts, const Reason& reason, const LockHolder* lock_holder, bool serving);

}  // namespace tanist::controller
