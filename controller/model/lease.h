#pragma once

#include <algorithm>

#include "support/time.h"

namespace tanist::controller {

// How long this node may act as the active without news from the ensemble. Every other timing in
// the controller is a fraction of its length, which is the session timeout that the server granted.
//
// Invariant: the service has stopped taking writes before outlasting(length) has passed on any other
// node's clock, counted from when that node first saw our last renewal.
//
// So we count from when a renewal was sent, since its reply may have spent any time on the way back.
// Only a committed renewal counts, since a cut-off member still answers pings.
class Lease {
 public:
  Lease(Duration length, Instant claim_sent_at) : length_(length), renewed_at_(claim_sent_at) {}

  void renew(Instant request_sent_at) { renewed_at_ = std::max(renewed_at_, request_sent_at); }

  [[nodiscard]] Duration length() const { return length_; }
  [[nodiscard]] Instant renewed_at() const { return renewed_at_; }
  [[nodiscard]] Duration renewal_interval() const { return length_ / 10; }
  [[nodiscard]] Instant demote_at() const { return renewed_at_ + length_ * 60 / 100; }
  [[nodiscard]] Instant kill_at() const { return renewed_at_ + length_ * 85 / 100; }

  // How long to wait here for `span` to have passed on a clock that runs up to 2% slower.
  static Duration outlasting(Duration span) { return span + span / 50; }
  // The share of the lease for which an ensemble member may owe a reply before we try another.
  static constexpr double kSilenceLimit = 0.2;

 private:
  Duration length_;
  Instant renewed_at_;
};

}  // namespace tanist::controller
