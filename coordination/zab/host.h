#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "coordination/zab/disk.h"
#include "coordination/zab/types.h"
#include "support/log.h"

namespace tanist::zab {

// The world around a replica. These calls only queue work: none may call back into the replica.
class Host {
 public:
  virtual ~Host() = default;

  // Appends bytes, framed already, to the link's outgoing stream. The replica bounds what is queued.
  virtual void send(MemberId peer, std::string_view bytes) = 0;
  // The link is silent or spoke nonsense, and already counts as down. Close it and dial again.
  virtual void close_link(MemberId peer) = 0;
  virtual void submit(DiskJob job) = 0;
  // One sentence for the log.
  virtual void note(log::Level level, std::string_view text) = 0;
};

enum class Role : std::uint8_t { looking, following, leading };

// What a leader makes of a new set of voters.
enum class ChangeVerdict : std::uint8_t {
  allowed,
  too_soon,   // The last change is still under way.
  too_large,  // More than one voter would come or go.
  no_quorum,  // Too few of them are connected and up to date.
};

// What is replicated. From inside these calls it may use the replica's requests and queries, but
// not its events. Views last only for the call.
class StateMachine {
 public:
  virtual ~StateMachine() = default;

  // Only committed transactions, each once, in order; also while not serving.
  virtual void apply(Zxid zxid, std::string_view transaction) = 0;

  // This member may take clients. A leader has by now applied its whole starting history.
  virtual void start_serving(Role role) = 0;
  // Forget pending changes, forwarded requests and barriers: no answer will come, though what was
  // proposed may still be applied later.
  virtual void stop_serving() = 0;

  // On a serving leader, in the order sent, and only while can_propose() holds. False for a request that
  // cannot be read, which closes that link.
  virtual bool on_forwarded(MemberId follower, std::string_view request) = 0;
  // The side channel, on a serving leader.
  virtual void on_message(MemberId sender, std::string_view message) = 0;
  // In the order asked.
  virtual void on_barrier(std::uint64_t token) = 0;

  // An exact image of the state as of begin_snapshot(), although apply() goes on between chunks.
  // There is one at a time, and end_snapshot() may come early.
  virtual void begin_snapshot() = 0;
  // Appends about `target_bytes` to the empty `chunk`. False if that was the last chunk.
  virtual bool next_snapshot_chunk(std::string& chunk, std::size_t target_bytes) = 0;
  virtual void end_snapshot() = 0;

  // Drops the whole state, to be rebuilt from the very chunks that some member's snapshot gave.
  // Never while serving or taking a snapshot. Throw if they cannot be read: that stops the member.
  virtual void begin_restore() = 0;
  virtual void restore_chunk(std::string_view chunk) = 0;
  virtual void end_restore(Zxid zxid) = 0;
};

}  // namespace tanist::zab
