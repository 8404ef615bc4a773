#include "controller/fencing/fencer.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/fencing/methods/agent_fencer.h"
#include "controller/fencing/methods/command_fencer.h"
#include "controller/fencing/methods/http_fencer.h"
#include "controller/fencing/methods/ssh_fencer.h"
#include "controller/model/environment.h"

namespace tanist::controller {
namespace {

// Null when the fencer lists its nodes, and this is not one of them.
const config::FenceMethod* method_for(const config::Fencer& fencer, const std::string& node) {
  if (fencer.nodes.empty()) return &fencer.method;
  const auto own = fencer.nodes.find(node);
  return own == fencer.nodes.end() ? nullptr : &own->second;
}

std::string unlisted(const std::string& node) {
  return fmt::format("{} is not among the fencer's nodes", node);
}

const FencerDescriptor& descriptor_of(const config::FenceMethod& method) {
  return *std::ranges::find(fencer_descriptors(), method.kind(),
                            [](const FencerDescriptor& one) { return one.section.kind; });
}

}  // namespace

const std::vector<FencerDescriptor>& fencer_descriptors() {
  static const std::vector kDescriptors{command_fencer_descriptor(), ssh_fencer_descriptor(),
                                        http_fencer_descriptor(), agent_fencer_descriptor()};
  return kDescriptors;
}

std::unique_ptr<FenceAttempt> start_entry(const config::Fencer& fencer, const FenceJob& job) {
  const config::FenceMethod* chosen = method_for(fencer, job.run.target.node);
  if (chosen == nullptr) return refuse_job(job, unlisted(job.run.target.node));
  if (chosen->is<config::LeaseFencer>()) return refuse_job(job, "a lease can only be waited out");
  if (chosen->is<config::PeerFencer>()) return start_fencer(chosen->as<config::PeerFencer>(), job);
  if (chosen->is<config::GroupFencer>()) return start_fencer(chosen->as<config::GroupFencer>(), job);
  return descriptor_of(*chosen).fence(*chosen, job);
}

std::unique_ptr<FenceAttempt> refuse_job(const FenceJob& job, std::string cause) {
  job.done(FenceVerdict::failed, std::move(cause));
  return nullptr;
}

std::unique_ptr<FenceAttempt> check_entry(const config::Fencer& fencer, const CheckJob& job) {
  const config::FenceMethod* chosen = method_for(fencer, job.run.target.node);
  if (chosen == nullptr) return settle_check(job, Readiness::failing, unlisted(job.run.target.node));
  if (chosen->is<config::LeaseFencer>()) return settle_check(job, Readiness::unchecked, "it only waits");
  if (chosen->is<config::PeerFencer>()) return start_check(chosen->as<config::PeerFencer>(), job);
  if (chosen->is<config::GroupFencer>()) return start_check(chosen->as<config::GroupFencer>(), job);
  return descriptor_of(*chosen).check(*chosen, job);
}

std::unique_ptr<FenceAttempt> settle_check(const CheckJob& job, Readiness readiness, std::string detail) {
  job.done(readiness, std::move(detail));
  return nullptr;
}

Environment fencing_environment(const config::Settings& settings, const RunFencer& run) {
  Environment environment = node_environment(settings.cluster, settings.node.name, run.epoch);
  add_other_node(environment, "TARGET", run.target.node, run.target.address);
  return environment;
}

}  // namespace tanist::controller
