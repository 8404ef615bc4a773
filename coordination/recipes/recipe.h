#pragma once

#include <functional>
#include <memory>
#include <string>

#include "coordination/recipes/core.h"

namespace tanist::coordination::detail {

// Something that keeps working towards a goal on the session's thread.
//
// It works in rounds. Each starts in resume(), from what the recipe knows for sure, and a new round drops
// the replies owed to the last. A round starts with every connection, so a recipe never sees a lost
// reply: it only must assume, in resume(), that a write which got no answer may have been made.
class Recipe : public std::enable_shared_from_this<Recipe> {
 public:
  explicit Recipe(Core& core) : core_(core), pause_(core.loop()), readiness_(core.loop()) {}
  virtual ~Recipe() = default;
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;

  void begin();
  // Its owner is gone, so it makes no more callbacks. It may go on to tidy up.
  virtual void abandon() { retire(Error::cancelled); }
  void on_state(State state);
  virtual void on_event(const Event& /*event*/) { restart(); }
  void when_ready(Timeout timeout, Waiters::Wake wake);
  [[nodiscard]] bool retired() const { return retired_for_ != Error::ok; }

 protected:
  virtual void resume() = 0;
  // The state is any but `connected`. If it is final, the recipe retires afterwards.
  virtual void on_offline(State /*state*/) {}

  void restart();
  // Restarts after a pause that grows until set_ready() is next called.
  void retry_later(Error cause, const std::string& path);
  // The same, and meanwhile fails those who wait for it to be ready.
  void refused(Error cause, const std::string& path);
  void set_ready(bool ready);
  void retire(Error cause);

  void ask(wire::Request request, std::function<void(Error, wire::Reply&)> on_reply);
  // Ancestors are made persistent, so that data put there later is never swept away with a container.
  void make_path(const std::string& path, wire::CreateMode mode, const std::function<void(Error)>& done);

  [[nodiscard]] Core& core() const { return core_; }
  [[nodiscard]] bool online() const { return core_.state() == State::connected; }
  [[nodiscard]] bool ready() const { return ready_; }
  static Instant now() { return Clock::now(); }

 private:
  Core& core_;
  Alarm pause_;
  Waiters readiness_;
  std::uint64_t round_ = 0;
  int failures_ = 0;
  bool ready_ = false;
  Error refusal_ = Error::ok;
  Error retired_for_ = Error::ok;
};

template <typename Kind, typename... Arguments>
Handle launch(const Session& session, Arguments&&... arguments) {
  const std::shared_ptr<Core>& core = Core::of(session);
  return {core, std::make_shared<Kind>(*core, std::forward<Arguments>(arguments)...)};
}

Operation<> readiness(const Handle& handle, Timeout timeout);

}  // namespace tanist::coordination::detail
