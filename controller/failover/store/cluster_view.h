#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/failover/step/step.h"
#include "controller/failover/store/paths.h"
#include "controller/model/records.h"
#include "coordination/client/standing_read.h"

namespace tanist::controller {

// A copy of one znode, kept up to date by a watch.
class WatchedZnode {
 public:
  WatchedZnode(const WatchedZnode&) = delete;
  WatchedZnode& operator=(const WatchedZnode&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] const wire::Stat& stat() const { return stat_; }
  // When this node first saw the present version, or the absence.
  [[nodiscard]] Instant seen_at() const { return seen_at_; }
  [[nodiscard]] bool current() const { return read_.current(); }

  void invalidate() { read_.invalidate(); }
  // Takes an answer if there is one, and returns its error unless the znode was read or is absent.
  wire::Error collect(Step& step);
  void refresh(Step& step);

 protected:
  explicit WatchedZnode(std::string path) : path_(std::move(path)) {}
  ~WatchedZnode() = default;

 private:
  virtual void parse(const std::optional<std::string>& data) = 0;
  void store(Instant now, bool exists, const wire::Reply& reply);

  std::string path_;
  client::StandingRead read_{client::StandingRead::Of::data_or_creation};
  Pending<wire::Reply> reply_;
  bool exists_ = false;
  std::string data_;
  wire::Stat stat_;
  Instant seen_at_ = Instant::min();
};

template <typename Record>
class Watched final : public WatchedZnode {  // NOLINT(cppcoreguidelines-virtual-class-destructor)
 public:
  explicit Watched(std::string path) : WatchedZnode(std::move(path)) {}

  [[nodiscard]] const std::optional<Record>& record() const { return record_; }
  [[nodiscard]] bool unreadable() const { return exists() && !record_; }

 private:
  void parse(const std::optional<std::string>& data) override {
    record_ = data ? decode<Record>(*data) : std::nullopt;
  }

  std::optional<Record> record_;
};

// This node's copy of the cluster's znodes. It creates the scope when that is missing.
//
// Watches fire before any reply that shows their change. So whenever settled() holds, the copies
// together show the ensemble as it was at one moment.
class ClusterView {
 public:
  // Only a cluster whose sidecars run the servers has maintenance to watch for.
  ClusterView(const std::string& cluster, bool chrooted, bool runs_server);

  void on_session(Step& step, const client::SessionStatus& status);
  void on_watch(const wire::WatchEvent& event);
  void advance(Step& step);

  [[nodiscard]] const client::SessionStatus& session() const { return session_; }
  [[nodiscard]] bool connected() const { return session_.state == client::SessionState::connected; }
  // When the connection last came or went.
  [[nodiscard]] Instant link_changed_at() const { return link_changed_at_; }
  [[nodiscard]] bool settled() const;
  [[nodiscard]] bool paused() const { return pause.exists(); }
  [[nodiscard]] const std::optional<Reason>& refusal() const { return refusal_; }

  // Empty while the znode is missing or unreadable.
  [[nodiscard]] const ClusterState& cluster_state() const;
  // The promotion that is being served, if any.
  [[nodiscard]] const Breadcrumb* active() const;
  [[nodiscard]] std::vector<const NodeRecord*> nodes() const;
  [[nodiscard]] const Watched<NodeRecord>* node_znode(const std::string& node) const;
  [[nodiscard]] const NodeRecord* node(const std::string& node) const;
  // The operator's request, unless it was refused or belongs to an earlier epoch.
  [[nodiscard]] const HandoverRecord* open_handover() const;

  const Paths paths;
  Watched<LockRecord> lock{paths.lock};
  Watched<Breadcrumb> breadcrumb{paths.breadcrumb};
  Watched<ClusterState> state{paths.state};
  Watched<HandoverRecord> handover{paths.handover};
  Watched<VouchRecord> vouch{paths.vouch};
  Watched<PauseRecord> pause{paths.pause};
  Watched<MaintenanceRecord> maintenance{paths.maintenance};

 private:
  template <typename Self, typename Visit>
  static void each_znode(Self& self, Visit visit);
  void collect_names(Step& step);
  void create_scope(Step& step);
  void note(Step& step, const std::string& path, wire::Error error);

  bool chrooted_;
  bool runs_server_;
  client::SessionStatus session_;
  Instant link_changed_at_ = Instant::min();
  std::map<std::string, Watched<NodeRecord>> nodes_;
  client::StandingRead listing_{client::StandingRead::Of::children};
  bool scope_missing_ = false;
  Pending<wire::Reply> names_;
  Pending<wire::Reply> creation_;
  std::optional<Reason> refusal_;
  BackOff retry_;
};

}  // namespace tanist::controller
