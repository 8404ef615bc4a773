#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "coordination/recipes/queue.h"
#include "coordination/recipes/recipe.h"
#include "tanist/lock.h"

namespace tanist::coordination::detail {

// How long a holder may go on. Any thread may read it.
struct Trust {
  std::atomic<Instant> held_until{Instant{}};
  std::atomic<Instant> safe_until{Instant{}};

  [[nodiscard]] bool held() const { return Clock::now() < held_until.load(); }
};

// One turn at a lock: it queues, holds, and removes its znode again, however many replies are lost.
//
// Invariant: Trust::safe_until comes before the ensemble can time the session out. It counts from when
// the last write that a quorum confirmed was sent, since a member that is cut off still answers pings
// and reads. Apache ZooKeeper's leader may hear of a client a quarter of the timeout late.
//
// The holder does not watch its own znode, so that a release sends one notification in all.
class Claim : public Recipe {
 public:
  struct Terms {
    std::string path;
    std::string_view kind;
    std::string data;
    std::shared_ptr<Trust> trust = std::make_shared<Trust>();
  };
  using OnDecided = std::function<void(Result<FencingToken>)>;

  Claim(Core& core, Terms terms, OnDecided on_decided, Task on_lost);

  void start(Timeout timeout);
  // A lost lock keeps its znode until this is called, since the holder may still be at work.
  void withdraw(Waiters::Wake done = nullptr);
  [[nodiscard]] bool active() const { return phase_ == Phase::waiting || phase_ == Phase::holding; }

 private:
  enum class Phase { waiting, holding, lost, leaving };

  void resume() override;
  void on_offline(State state) override;
  void join();
  void look();
  void find_own(const std::vector<std::string>& names);
  void wait_for(const std::string& blocker);
  void confirm_and_hold();
  void renew();
  void extend_trust();
  void lose();
  void give_up(Error error);
  void leave();
  void finish_leaving(Error error);
  [[nodiscard]] std::string own_path() const;

  Terms terms_;
  OnDecided on_decided_;  // Empty once called.
  Task on_lost_;
  Phase phase_ = Phase::waiting;
  std::string prefix_ = unique_prefix();
  std::string name_;  // Of our znode, once known.
  FencingToken token_ = 0;
  bool create_sent_ = false;
  bool reply_lost_ = false;  // So there may be znodes of ours that name_ does not tell of.
  bool blocked_ = false;
  bool overdue_ = false;
  Instant confirmed_at_;
  Alarm deadline_;  // Of the wait, and then of the trust.
  Alarm renewal_;
  Waiters leaving_;
};

}  // namespace tanist::coordination::detail
