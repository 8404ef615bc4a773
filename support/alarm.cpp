#include "support/alarm.h"

#include <utility>

#include <asio/io_context.hpp>

#include "support/timer.h"

namespace tanist {

struct Alarm::Wait {
  Timer timer;
  std::function<void()> task;
};

void Alarm::at(Instant when, std::function<void()> task) {
  wait_ = std::make_shared<Wait>(Wait{Timer(loop_, when), std::move(task)});
  wait_->timer.async_wait([weak = std::weak_ptr(wait_)](std::error_code) {
    if (const auto wait = weak.lock()) std::exchange(wait->task, nullptr)();
  });
}

void Alarm::after(Duration delay, std::function<void()> task) { at(Clock::now() + delay, std::move(task)); }

}  // namespace tanist
