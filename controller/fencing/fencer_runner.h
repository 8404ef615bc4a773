#pragma once

#include <functional>
#include <memory>

#include "config/settings.h"
#include "controller/model/fencer_messages.h"
#include "support/asio_fwd.h"

namespace tanist::controller {

// Runs entries of the fencing list, each within its timeout. Several may run at once.
//
// It belongs to the loop. Results are posted to it, and never arrive after a CancelFencer for their
// id or after destruction, which cancels all that runs.
class FencerRunner {
 public:
  using OnFinished = std::function<void(FencerFinished)>;

  FencerRunner(asio::io_context& loop, config::Settings settings, OnFinished on_finished);
  ~FencerRunner();

  // Fencers that already run keep the settings that they started with.
  void reconfigure(config::Settings settings);
  // Runs the entry that it is given, whatever the list holds by now.
  void handle(const RunFencer& run);
  void handle(const CancelFencer& cancel);
  [[nodiscard]] bool busy() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanist::controller
