#include "controller/presets/remote_caller.h"

#include <utility>

#include <fmt/core.h>

#include "controller/presets/registry.h"
#include "support/alarm.h"
#include "support/dial.h"

namespace tanist::controller {
namespace {

// Finds out whether anything takes connections at an address. `done` must destroy it.
class PortProbe {
 public:
  PortProbe(asio::io_context& io, const CallService& request, const std::function<void(Sighting)>& done)
      : dial_(io, request.address,
              [done, where = to_text(request.address)](const std::optional<NetworkFailure>& failure) {
                done(failure ? Sighting{.detail = fmt::format("{}: {}", where, failure->cause)}
                             : Sighting{.reach = Reach::anonymous, .detail = "only a connection was tried"});
              }),
        deadline_(io) {
    deadline_.after(request.timeout, [done, where = to_text(request.address)] {
      done({.detail = where + " took no connection in time"});
    });
  }

 private:
  Dial dial_;
  Alarm deadline_;
};

}  // namespace

RemoteCaller::RemoteCaller(asio::io_context& io, const config::Settings& settings,
                           std::function<void(const ServiceAnswered&)> on_answer)
    : io_(io), on_answer_(std::move(on_answer)) {
  reconfigure(settings);
}

void RemoteCaller::reconfigure(const config::Settings& settings) {
  preset_ = settings.preset;
  if (preset_ && !start_call_) start_call_ = find_preset(preset_->kind())->make_remote_caller();
  handover_timeout_ = settings.failover.handover_timeout;
}

void RemoteCaller::call(const CallService& request) {
  const std::uint64_t number = ++calls_made_;
  const auto done = [this, number, id = request.id](Sighting sighting) {
    const auto ended = under_way_.extract(number);
    on_answer_({id, std::move(sighting)});
  };
  if (preset_) {
    under_way_[number] = start_call_({io_, *preset_, request, handover_timeout_, done});
  } else {
    under_way_[number] = std::make_shared<PortProbe>(io_, request, done);
  }
}

}  // namespace tanist::controller
