#include "controller/failover/service/address_probes.h"

namespace tanist::controller {
namespace {

constexpr Duration kUnwantedLife = 10s;

}  // namespace

void AddressProbes::collect(Step& step) {
  for (auto& [key, probe] : probes_) {
    if (auto sighting = probe.call.take())
      probe.result = Result{std::move(*sighting), probe.asked_at, step.now()};
  }
  std::erase_if(probes_,
                [&](const auto& entry) { return step.now() > entry.second.wanted_at + kUnwantedLife; });
}

const AddressProbes::Result* AddressProbes::watch(Step& step, const Endpoint& address,
                                                  const std::string& instance, Duration interval) {
  Probe& probe = probes_[{address.host, address.port, instance}];
  probe.wanted_at = step.now();
  if (!probe.call && (!probe.result || step.due_or_wake_at(probe.asked_at + interval))) {
    probe.asked_at = step.now();
    probe.call = step.run(CallService{.address = address, .timeout = kCallTimeout});
  }
  return probe.result ? &*probe.result : nullptr;
}

const AddressProbes::Result* AddressProbes::latest(const Endpoint& address,
                                                   const std::string& instance) const {
  const auto found = probes_.find({address.host, address.port, instance});
  return found != probes_.end() && found->second.result ? &*found->second.result : nullptr;
}

}  // namespace tanist::controller
