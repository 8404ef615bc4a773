#pragma once

#include <thread>
#include <utility>

namespace tanist {

// Runs blocking work on a thread that nobody joins, so the work must own all that it uses. A Mailbox brings
// its result back to a loop. Throws std::system_error when the host has no thread to give.
//
// There is no shared pool, because a lookup or a disk can hang for good and would then starve the rest. Each
// caller bounds its own work, most of them to one at a time.
template <typename Work>
void run_in_background(Work work) {
  std::thread(std::move(work)).detach();
}

}  // namespace tanist
