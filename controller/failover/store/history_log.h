#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "controller/failover/store/cluster_view.h"

namespace tanist::controller {

inline constexpr std::size_t kLongestHistory = 50;

// This node's copy of the history znode, and the entries that it has yet to add. Nothing waits for it:
// the view is settled without it, and it keeps off the wire while somebody takes over.
class HistoryLog {
 public:
  explicit HistoryLog(const Paths& paths) : znode_(paths.history) {}

  void on_connected() { znode_.invalidate(); }
  void on_watch(const wire::WatchEvent& event);
  // Fills in the id and the date.
  void add(Step& step, const Identity& author, HistoryEntry entry);
  void advance(Step& step, const ClusterView& view);

  // Null until the znode has been read.
  [[nodiscard]] const std::shared_ptr<const std::vector<HistoryEntry>>& entries() const { return entries_; }

 private:
  void collect(Step& step, const ClusterView& view);
  void write(Step& step);
  void give_up(Step& step, std::string cause);

  Watched<HistoryRecord> znode_;
  std::shared_ptr<const std::vector<HistoryEntry>> entries_;
  bool reading_ = false;
  std::deque<HistoryEntry> unwritten_;
  std::uint64_t added_ = 0;
  Pending<wire::Reply> write_;
  std::optional<Instant> takeover_since_;
  BackOff retry_;
};

}  // namespace tanist::controller
