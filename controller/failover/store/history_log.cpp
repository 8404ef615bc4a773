#include "controller/failover/store/history_log.h"

#include <algorithm>

#include <fmt/core.h>

namespace tanist::controller {
namespace {

// A takeover that lasts longer is waiting for something other than the ensemble.
constexpr Duration kLongestHush = 1s;

}  // namespace

void Chronicle::on_watch(const wire::WatchEvent& event) {
  if (event.path == znode_.path()) znode_.invalidate();
}

void Chronicle::add(Turn& turn, const Identity& author, HistoryEntry entry) {
  entry.id = fmt::format("{}.{}", author.process, ++added_);
  entry.at = turn.date();
  if (unwritten_.size() == kLongestHistory) unwritten_.pop_front();
  unwritten_.push_back(std::move(entry));
}

void Chronicle::advance(Turn& turn, const ClusterView& view) {
  collect(turn, view);
  const bool takeover = view.lock.exists() && view.active() == nullptr;
  takeover_since_ = takeover ? takeover_since_.value_or(turn.now()) : std::optional<Instant>();
  if (!view.settled() || write_ || !retry_.over(turn)) return;
  if (takeover && !turn.reached(*takeover_since_ + kLongestHush)) return;
  if (!znode_.current()) {
    reading_ = true;
    znode_.refresh(turn);
  } else if (!unwritten_.empty()) {
    write(turn);
  }
}

void Chronicle::collect(Turn& turn, const ClusterView& view) {
  if (const auto reply = write_.take()) {
    znode_.invalidate();  // Whatever the reply, the next read tells which entries are in.
    const wire::Error error = reply->error;
    const bool raced = error == wire::Error::bad_version || error == wire::Error::node_exists ||
                       error == wire::Error::no_node;
    if (error != wire::Error::ok && !raced && error != wire::Error::connection_loss && view.connected())
      give_up(turn, fmt::format("cannot be written: {}", wire::to_text(error)));
  }
  if (znode_.collect(turn) != wire::Error::ok && view.connected()) retry_.failed(turn.now());
  if (!reading_ || !znode_.current()) return;
  reading_ = false;
  retry_.reset();
  entries_ = std::make_shared<std::vector<HistoryEntry>>(znode_.record().value_or(HistoryRecord{}).entries);
  std::erase_if(unwritten_, [&](const HistoryEntry& entry) {
    return std::ranges::count(*entries_, entry.id, &HistoryEntry::id) > 0;
  });
}

void Chronicle::write(Turn& turn) {
  if (znode_.unreadable() && znode_.stat().data_length > 0)
    return give_up(turn, "is damaged or of a later format; delete it, or upgrade this node");
  HistoryRecord record{*entries_};
  std::vector<HistoryEntry>& entries = record.entries;
  entries.push_back(unwritten_.front());
  if (entries.size() > kLongestHistory) entries.erase(entries.begin(), entries.end() - kLongestHistory);
  std::string data = encode(record);
  for (; data.size() > kLargestRecord; data = encode(record)) entries.erase(entries.begin());
  if (entries.empty()) return give_up(turn, "has no room for it");
  write_ = znode_.exists() ? turn.ask(wire::SetData{znode_.path(), std::move(data), znode_.stat().version})
                           : turn.ask(wire::Create{znode_.path(), std::move(data)});
}

void Chronicle::give_up(Turn& turn, std::string cause) {
  turn.announce({Why::history_not_kept, znode_.path(), std::move(cause)});
  unwritten_.clear();
}

}  // namespace tanist::controller
