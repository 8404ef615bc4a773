#pragma once

#include <memory>
#include <optional>

#include "config/settings.h"
#include "controller/failover/facts/key_count.h"
#include "controller/failover/facts/promotion_rate.h"
#include "controller/failover/service/local_service.h"
#include "controller/failover/store/cluster_view.h"
#include "controller/model/positions.h"

namespace tanist::controller {

// This node's latest promise not to take over, made in failsafe mode.
struct Pledge {
  std::string to;
  Epoch epoch{};
  Instant at = Instant::min();
};

// Whether node.address leads to this node's service, and if not, who says so and why, as a clause.
struct AddressVerdict {
  std::optional<AddressState> state;  // Absent until somebody has tried.
  std::string detail;
  bool listening = false;  // A standby is known to take connections, so an address that does not is a fault.
};

inline std::string epoch_text(Epoch epoch) { return std::to_string(static_cast<std::int64_t>(epoch)); }

// What this node knows. Failover brings it up to date at the start of each step, and the parts that decide
// get it only as const.
struct Facts {
  Facts(std::shared_ptr<const config::Settings> initial, Identity identity,
        std::optional<PersistedState> remembered);

  // The ensemble's, or what a node has persisted where that is newer. Call recall() when either changes.
  [[nodiscard]] const ClusterState& cluster_state() const {
    return restored ? *restored : view.cluster_state();
  }
  void recall();
  [[nodiscard]] bool cluster_is_new() const { return !cluster_state().last && !view.breadcrumb.exists(); }
  // The running primary of a cluster that is new, or is to be managed again, becomes the active as it is.
  [[nodiscard]] bool is_adoptable() const {
    return (cluster_is_new() || is_adopting()) && service.seen().role == ServiceRole::active;
  }
  [[nodiscard]] bool is_adopting() const { return cluster_state().management == Management::adopting; }
  [[nodiscard]] bool is_managed() const {
    return !hands_off && cluster_state().management == Management::managed;
  }
  // The nodes whose services are seen to be active, this one included.
  [[nodiscard]] std::vector<const NodeRecord*> primaries() const;
  // In a cluster that is not managed, the one such node. Otherwise null.
  [[nodiscard]] const NodeRecord* unmanaged_primary() const;
  [[nodiscard]] bool is_drained() const { return view.directives().drains(self.name()); }
  // Whether this node was the last to be promoted, or the last to serve.
  [[nodiscard]] bool would_resume() const;
  // Whether its server is such a primary, and was shut down cleanly. It competes as it is, since a start as a
  // standby would empty its unlogged tables.
  [[nodiscard]] bool may_resume_in_place() const;
  [[nodiscard]] bool remembers_later_than(Epoch epoch) const;
  // Also above any that a node remembers, even of another cluster, since a resource may have seen that too.
  [[nodiscard]] Epoch epoch_after(Epoch known) const;
  // The promotion that must be fenced before the next one.
  [[nodiscard]] const Breadcrumb* unfenced() const;
  // The promotion that is being served: under the lock, or under this node's pledge.
  [[nodiscard]] const Breadcrumb* active() const;
  [[nodiscard]] Instant pledged_until() const;

  // Whether a pause keeps this node from taking over. It spares the last active, and an operator's choice.
  [[nodiscard]] bool held_by_pause(const std::string& node) const;

  [[nodiscard]] config::Capabilities capabilities() const {
    return config::capabilities_of(settings->preset);
  }
  // Whether standbys are told to follow the active.
  [[nodiscard]] bool replicates() const { return settings->preset || settings->hooks.follow; }
  // Whether this node's service would refuse writes after a failover, for want of standbys to follow it.
  [[nodiscard]] bool would_lack_replicas() const;
  [[nodiscard]] Duration lease_length() const;
  [[nodiscard]] std::vector<const NodeRecord*> others() const;
  [[nodiscard]] bool is_present(const std::string& node) const {
    return node == self.name() || view.node(node) != nullptr;
  }
  // It is not present, and no operator has said that it is gone for good.
  [[nodiscard]] bool is_away(const std::string& node) const {
    return !is_present(node) && !view.directives().forgets(node);
  }

  Instant now;  // Of the step under way.
  std::shared_ptr<const config::Settings> settings;
  ClusterView view;
  std::optional<ClusterState> restored;  // From a node's disk, while that is newer than the ensemble's.
  PromotionRate promotions;
  Pledge pledge;
  LocalService service;
  bool in_maintenance = false;  // An operator's order is stopping the server, which is then no fault.
  bool hands_off = false;       // The service may be an active that no lease covers, and must be left alone.

  // SelfAssessment writes the rest.
  NodeRecord self;  // As this node publishes it.
  // The service's position, with its descent from the active's filled in where the service has forgotten it.
  std::optional<Position> position;
  std::optional<Reason> service_doubt;  // Set while the service may be another application's.
  AddressVerdict address;
  KeyCount key_count;
};

}  // namespace tanist::controller
