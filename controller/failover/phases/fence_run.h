#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"
#include "controller/failover/service/address_probes.h"

namespace tanist::controller {

struct FenceOutcome {
  bool fenced = false;
  std::string detail;
  bool victim_answered = false;  // Its sidecar is alive, so it can take part in the election.
  bool victim_stuck = false;     // It said that its service is still active.
  std::string fencer;            // The kind that succeeded.
};

// One pass down the list of fencers. `lease` is carried out here; the others are effects.
//
// Where the preset can, the victim's service is also demoted from here once its lease is all but over, since
// its guard may have died with its sidecar.
class FenceRun {
 public:
  // `renewal_seen_at` is when we first saw the cluster state version that our claim replaced.
  FenceRun(const Facts& facts, Step& step, AddressProbes& probes, Breadcrumb victim, Instant renewal_seen_at);

  std::optional<FenceOutcome> advance();
  void cancel() { step_.cancel(running_); }

  [[nodiscard]] const Breadcrumb& victim() const { return victim_; }

 private:
  [[nodiscard]] std::optional<FenceOutcome> excuse() const;
  [[nodiscard]] const NodeRecord* victim_record() const;
  [[nodiscard]] bool has_since_demoted() const;
  // The two cases in which waiting proves nothing.
  [[nodiscard]] bool is_stuck() const;
  [[nodiscard]] bool is_backed_without_us() const;
  // Each returns false while its fencer is under way.
  bool try_lease();
  bool try_fencer();
  bool try_service();
  void call_service();
  void fail(const std::string& cause);

  const Facts& facts_;
  Step& step_;
  AddressProbes& probes_;
  std::shared_ptr<const config::Settings> settings_;
  Breadcrumb victim_;
  Instant lease_over_at_;
  std::size_t index_ = 0;
  Pending<FencerFinished> running_;
  Instant started_at_;
  Pending<Sighting> service_call_;
  std::optional<Instant> service_called_at_;
  std::optional<Sighting> service_;
  FenceOutcome outcome_;
};

}  // namespace tanist::controller
