#include "controller/fencing/fencer_runner.h"

#include <map>
#include <utility>

#include "controller/fencing/fencer.h"
#include "support/mailbox.h"

namespace tanist::controller {

class FencerRunner::Impl {
 public:
  Impl(asio::io_context& loop, config::Settings settings, OnFinished on_finished)
      : loop_(loop), settings_(std::move(settings)), on_finished_(std::move(on_finished)) {}

  void reconfigure(config::Settings settings) { settings_ = std::move(settings); }

  void start(const RunFencer& run) {
    cancel(run.id);
    Running& running = running_.try_emplace(run.id, loop_).first->second;
    const auto done = [this, &running, id = run.id](FenceVerdict verdict, std::string detail) {
      running.result.post(
          [this, finished = FencerFinished{id, verdict, std::move(detail)}] { finish(finished); });
    };
    running.attempt = start_entry(*run.fencer, {loop_, settings_, run, run.fencer->timeout, done});
  }

  void cancel(std::uint64_t id) { running_.erase(id); }
  [[nodiscard]] bool busy() const { return !running_.empty(); }

 private:
  struct Running {
    explicit Running(asio::io_context& loop) : result(loop) {}
    Mailbox result;  // One for each, so that a cancellation also recalls a result on its way.
    std::unique_ptr<FenceAttempt> attempt;
  };

  void finish(const FencerFinished& finished) {
    running_.erase(finished.id);
    const OnFinished on_finished = on_finished_;  // It may destroy the runner.
    on_finished(finished);
  }

  asio::io_context& loop_;
  config::Settings settings_;
  OnFinished on_finished_;
  std::map<std::uint64_t, Running> running_;
};

FencerRunner::FencerRunner(asio::io_context& loop, config::Settings settings, OnFinished on_finished)
    : impl_(std::make_unique<Impl>(loop, std::move(settings), std::move(on_finished))) {}

FencerRunner::~FencerRunner() = default;

void FencerRunner::reconfigure(config::Settings settings) { impl_->reconfigure(std::move(settings)); }
void FencerRunner::handle(const RunFencer& run) { impl_->start(run); }
void FencerRunner::handle(const CancelFencer& cancel) { impl_->cancel(cancel.id); }
bool FencerRunner::busy() const { return impl_->busy(); }

}  // namespace tanist::controller
