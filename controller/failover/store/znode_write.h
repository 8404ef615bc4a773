#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "controller/failover/store/cluster_view.h"

namespace tanist::controller {

struct WriteResult {
  enum class Outcome {
    done,
    exists,   // It was to be created.
    missing,  // It was to be changed or removed.
    unknown,  // The connection was lost first.
    refused,
  };

  Outcome outcome{};
  std::string_view cause;  // In ZooKeeper's words.

  [[nodiscard]] bool done() const { return outcome == Outcome::done; }
};

// One change to a znode other than the lock holder's, under way. Dropping it abandons only the answer.
class ZnodeWrite {
 public:
  enum class Lifetime { lasting, of_session };

  ZnodeWrite() = default;

  template <typename Record>
  static ZnodeWrite create(Step& step, const Watched<Record>& znode, const Record& record,
                           Lifetime lifetime) {
    const auto mode =
        lifetime == Lifetime::lasting ? wire::CreateMode::persistent : wire::CreateMode::ephemeral;
    return {step, wire::Create{znode.path(), encode(record), mode}};
  }

  // Only if it is still as this node last saw it.
  template <typename Record>
  static ZnodeWrite update(Step& step, const Watched<Record>& znode, const Record& record) {
    return {step, wire::SetData{znode.path(), encode(record), znode.version()}};
  }

  // Whether or not it exists, and whatever it holds.
  template <typename Record>
  static ZnodeWrite overwrite(Step& step, const Watched<Record>& znode, const Record& record) {
    create(step, znode, record, Lifetime::lasting);
    return {step, wire::SetData{znode.path(), encode(record)}};
  }

  static ZnodeWrite remove(Step& step, const WatchedZnode& znode) {
    return {step, wire::Delete{znode.path()}};
  }
  static ZnodeWrite remove_if_unchanged(Step& step, const WatchedZnode& znode) {
    return {step, wire::Delete{znode.path(), znode.version()}};
  }
  // Only if nobody has claimed the lock since this node last saw the cluster state.
  static ZnodeWrite remove_lock(Step& step, const ClusterView& view) {
    return {step, wire::Multi{
                      {wire::Check{view.paths.state, view.state.version()}, wire::Delete{view.paths.lock}}}};
  }

  // Whether it was begun and its result has not been taken.
  explicit operator bool() const { return static_cast<bool>(reply_); }
  std::optional<WriteResult> take();

 private:
  ZnodeWrite(Step& step, wire::Request request) : reply_(step.ask(std::move(request))) {}

  Pending<wire::Reply> reply_;
};

// Removes the znode in which this node posted an operator's request, once that request has been answered.
class Withdrawal {
 public:
  void advance(Step& step, const ClusterView& view, const WatchedZnode& znode, bool answered);

 private:
  ZnodeWrite removal_;
  BackOff retry_;
};

}  // namespace tanist::controller
