#include "controller/fencing/fencer_checks.h"

#include <algorithm>
#include <utility>

#include "support/log.h"

namespace tanist::controller {
namespace {

constexpr std::size_t kMaxCheckDetail = 512;

bool same_target(const FenceTarget& one, const FenceTarget& other) {
  return one.node == other.node && one.address == other.address && one.status == other.status;
}

}  // namespace

FencerChecks::FencerChecks(asio::io_context& loop, config::Settings settings, OnFindings on_findings)
    : loop_(loop), settings_(std::move(settings)), on_findings_(std::move(on_findings)), next_(loop) {}

void FencerChecks::reconfigure(config::Settings settings) {
  settings_ = std::move(settings);
  for (Pairing& pairing : pairings_) pairing.due = {};
  pair_up();
}

void FencerChecks::set_targets(std::vector<FenceTarget> targets, Epoch epoch) {
  epoch_ = epoch;
  if (std::ranges::equal(targets, targets_, same_target)) return;
  targets_ = std::move(targets);
  pair_up();
}

void FencerChecks::hold(bool held) {
  if (std::exchange(held_, held) != held) schedule();
}

void FencerChecks::pair_up() {
  const std::vector<Pairing> earlier = std::exchange(pairings_, {});
  for (std::size_t place = 1; place <= settings_.fencing.size(); ++place) {
    const std::string kind = std::string(settings_.fencing[place - 1].method.kind());
    for (const FenceTarget& target : targets_) {
      const auto known = std::ranges::find_if(earlier, [&](const Pairing& old) {
        return old.finding.fencer == place && old.finding.kind == kind && same_target(old.target, target);
      });
      const Pairing fresh{target, {place, kind, target.node, Readiness::unchecked, "no check has ended yet"}};
      pairings_.push_back(known != earlier.end() ? *known : fresh);
    }
  }
  schedule();
  report();
}

void FencerChecks::schedule() {
  running_.reset();
  next_.cancel();
  if (held_ || pairings_.empty()) return;
  Pairing& first = *std::ranges::min_element(pairings_, {}, &Pairing::due);
  next_.at(first.due, [this, &first] { start(first); });
}

void FencerChecks::start(Pairing& pairing) {
  Running& running = running_.emplace(loop_);
  const auto done = [this, &running, &pairing](Readiness state, const std::string& detail) {
    running.result.post([this, &pairing, state, detail] { finish(pairing, state, detail); });
  };
  const config::Fencer& fencer = settings_.fencing.at(pairing.finding.fencer - 1);
  const RunFencer run{.target = pairing.target, .epoch = epoch_};
  running.check = check_entry(fencer, {loop_, settings_, run, fencer.timeout, done});
}

void FencerChecks::finish(Pairing& pairing, Readiness state, const std::string& detail) {
  FencerReadiness& finding = pairing.finding;
  finding.detail = detail.substr(0, kMaxCheckDetail);
  if (std::exchange(finding.state, state) != state) {
    log::write(state == Readiness::failing ? log::Level::warn : log::Level::info,
               fmt::format("Fencer {} ({}) is {} for node {}: {}.", finding.fencer, finding.kind,
                           readiness_word(state), finding.target, finding.detail));
  }
  pairing.due = Clock::now() + settings_.failover.fencer_check_interval;
  schedule();
  report();
}

void FencerChecks::report() const {
  std::vector<FencerReadiness> findings;
  findings.reserve(pairings_.size());
  for (const Pairing& pairing : pairings_) findings.push_back(pairing.finding);
  on_findings_(std::move(findings));
}

}  // namespace tanist::controller
