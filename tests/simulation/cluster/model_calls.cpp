#include "tests/simulation/cluster/model_calls.h"

namespace tanist::simulation {
namespace {

using controller::Reach;
using controller::Sighting;

Sighting meet(Machine& callee, const controller::CallService& call) {
  ModelService& service = callee.service;
  if (!service.running()) return {.detail = "connection refused"};
  if (call.demote && !service.habits.full) service.end_harmless_script();
  if (!service.kind().has_preset() || service.busy() || service.habits.full) return {Reach::anonymous};
  const bool demotes = call.demote && service.primary() && !service.habits.denies;
  if (demotes) {
    callee.record("(the service is demoted from another host)");
    service.demote();
  }
  const controller::Observation seen = service.observe();
  return {Reach::identified, seen.instance, seen.fingerprint, seen.role, demotes};
}

}  // namespace

void call_service(Machine& machine, const std::shared_ptr<Process>& caller,
                  const controller::CallService& call,
                  const std::function<void(const controller::ServiceAnswered&)>& answer) {
  const Duration delay = machine.scheduler.random().between(200us, 2ms);
  caller->after(delay, [&machine, caller = caller.get(), call, answer, delay] {
    const HostId host = host_of(call.address);
    Machine* callee = machine.find_machine(host);
    const bool connects =
        callee != nullptr && (callee == &machine || (machine.network.passes(machine.host, host) &&
                                                     machine.network.passes(host, machine.host) &&
                                                     !callee->service.habits.firewalled));
    const Sighting sighting = connects ? meet(*callee, call) : Sighting{.detail = "no connection in time"};
    caller->after(connects ? delay : machine.clock.true_span(call.timeout) - delay,
                  [answer, id = call.id, sighting] { answer({id, sighting}); });
  });
}

}  // namespace tanist::simulation
