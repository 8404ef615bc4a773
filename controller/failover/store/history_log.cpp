#include "controller/failover/store/history_log.h"

#include <algorithm>

#include <fmt/core.h>

namespace tanist::controller {
namespace {

// A takeover that lasts longer is waiting for something other than the ensemble.
constexpr Duration kLongestHush = 1s;

}  // namespace

void HistoryLog::on_watch(const wire::WatchEvent& event) {
  if (event.path == znode_.path()) znode_.invalidate();
}

void HistoryLog::add(Step& step, const Identity& author, HistoryEntry entry) {
  entry.id = fmt::format("{}.{}", author.process, ++added_);
  entry.at = step.date();
  if (unwritten_.size() == kLongestHistory) unwritten_.pop_front();
  unwritten_.push_back(std::move(entry));
}

void HistoryLog::advance(Step& step, const ClusterView& view) {
  collect(step, view);
  const bool takeover = view.lock.exists() && view.active() == nullptr;
  takeover_since_ = takeover ? takeover_since_.value_or(step.now()) : std::optional<Instant>();
  if (!view.settled() || write_ || !retry_.over_or_wake(step)) return;
  if (takeover && !step.due_or_wake_at(*takeover_since_ + kLongestHush)) return;
  if (!znode_.current()) {
    reading_ = true;
    znode_.refresh(step);
  } else if (!unwritten_.empty()) {
    write(step);
  }
}

void HistoryLog::collect(Step& step, const ClusterView& view) {
  if (const auto reply = write_.take()) {
    znode_.invalidate();  // Whatever the reply, the next read tells which entries are in.
    const wire::Error error = reply->error;
    const bool raced = error == wire::Error::bad_version || error == wire::Error::node_exists ||
                       error == wire::Error::no_node;
    if (error != wire::Error::ok && !raced && error != wire::Error::connection_loss && view.connected())
      give_up(step, fmt::format("cannot be written: {}", wire::to_text(error)));
  }
  if (znode_.collect(step) != wire::Error::ok && view.connected()) retry_.failed(step.now());
  if (!reading_ || !znode_.current()) return;
  reading_ = false;
  retry_.reset();
  entries_ = std::make_shared<std::vector<HistoryEntry>>(znode_.record().value_or(HistoryRecord{}).entries);
  std::erase_if(unwritten_, [&](const HistoryEntry& entry) {
    return std::ranges::count(*entries_, entry.id, &HistoryEntry::id) > 0;
  });
}

void HistoryLog::write(Step& step) {
  if (znode_.damaged())
    return give_up(step, "is damaged or of a later format; delete it, or upgrade this node");
  HistoryRecord record{*entries_};
  std::vector<HistoryEntry>& entries = record.entries;
  entries.push_back(unwritten_.front());
  if (entries.size() > kLongestHistory) entries.erase(entries.begin(), entries.end() - kLongestHistory);
  std::string data = encode(record);
  for (; data.size() > kLargestRecord; data = encode(record)) entries.erase(entries.begin());
  if (entries.empty()) return give_up(step, "has no room for it");
  write_ = znode_.exists() ? step.ask(wire::SetData{znode_.path(), std::move(data), znode_.stat().version})
                           : step.ask(wire::Create{znode_.path(), std::move(data)});
}

void HistoryLog::give_up(Step& step, std::string cause) {
  step.announce({Why::history_not_kept, znode_.path(), std::move(cause)});
  unwritten_.clear();
}

}  // namespace tanist::controller
