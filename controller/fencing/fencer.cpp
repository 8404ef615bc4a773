#include "controller/fencing/fencer.h"

#include <fmt/core.h>

#include "support/overloaded.h"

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

}  // namespace

std::unique_ptr<FenceAttempt> start_entry(const config::Fencer& fencer, const FenceJob& job) {
  const config::FenceMethod* chosen = method_for(fencer, job.run.target.node);
  if (chosen == nullptr) return refuse_job(job, unlisted(job.run.target.node));
  return std::visit(Overloaded{[&](const config::LeaseFencer&) {
                                 return refuse_job(job, "a lease can only be waited out");
                               },
                               [&](const auto& method) { return start_fencer(method, job); }},
                    *chosen);
}

std::unique_ptr<FenceAttempt> refuse_job(const FenceJob& job, std::string cause) {
  job.done(FenceVerdict::failed, std::move(cause));
  return nullptr;
}

std::unique_ptr<FenceAttempt> check_entry(const config::Fencer& fencer, const CheckJob& job) {
  const config::FenceMethod* chosen = method_for(fencer, job.run.target.node);
  if (chosen == nullptr) return settle_check(job, Readiness::failing, unlisted(job.run.target.node));
  return std::visit(Overloaded{[&](const config::LeaseFencer&) {
                                 return settle_check(job, Readiness::unchecked, "it only waits");
                               },
                               [&](const auto& method) { return start_check(method, job); }},
                    *chosen);
}

std::unique_ptr<FenceAttempt> settle_check(const CheckJob& job, Readiness readiness, std::string detail) {
  job.done(readiness, std::move(detail));
  return nullptr;
}

Environment fencing_environment(const config::Settings& settings, const RunFencer& run) {
  return {
      {"TANIST_CLUSTER", settings.cluster},
      {"TANIST_NODE", settings.node.name},
      {"TANIST_EPOCH", std::to_string(static_cast<std::int64_t>(run.epoch))},
      {"TANIST_TARGET_NODE", run.target.node},
      {"TANIST_TARGET_HOST", run.target.address.host},
      {"TANIST_TARGET_PORT", std::to_string(run.target.address.port)},
  };
}

}  // namespace tanist::controller
