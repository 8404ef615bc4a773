#include "controller/failover/service/address_probes.h"

namespace tanist::controller {
namespace {

constexpr Duration kUnwantedLife = 10s;

}  // namespace

void AddressProbes::collect(Turn& turn) {
  for (auto& [key, probe] : probes_) {
    if (auto sighting = probe.call.take())
      probe.result = Result{std::move(*sighting), probe.asked_at, turn.now()};
  }
  std::erase_if(probes_,
                [&](const auto& entry) { return turn.now() > entry.second.wanted_at + kUnwantedLife; });
}

const AddressProbes::Result* AddressProbes::watch(Turn& turn, const Endpoint& address,
                                                  const std::string& instance, Duration interval) {
  Probe& probe = probes_[{address.host, address.port, instance}];
  probe.wanted_at = turn.now();
  if (!probe.call && (!probe.result || turn.reached(probe.asked_at + interval))) {
    probe.asked_at = turn.now();
    probe.call = turn.run(CallService{.address = address, .timeout = kCallTimeout});
  }
  return probe.result ? &*probe.result : nullptr;
}

const AddressProbes::Result* AddressProbes::latest(const Endpoint& address,
                                                   const std::string& instance) const {
  const auto found = probes_.find({address.host, address.port, instance});
  return found != probes_.end() && found->second.result ? &*found->second.result : nullptr;
}

}  // namespace tanist::controller
