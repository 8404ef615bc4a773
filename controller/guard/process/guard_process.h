#pragma once

#include "controller/guard/logic/protocol.h"

// The two ways to run `tanist guard`. Each starts the log, runs to its end and returns the exit status.
namespace tanist::controller {

// Serves the sidecar whose GuardLink started this process.
int run_guard();

// For after a sidecar and its guard have both gone: demotes the service if the guard was left armed.
int run_guard_alone(const GuardSettings& settings);

}  // namespace tanist::controller
