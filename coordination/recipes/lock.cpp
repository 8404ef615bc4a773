#include "tanist/lock.h"

#include "coordination/recipes/claim.h"

namespace tanist::coordination {
namespace {

// What stays of a Lock from one claim to the next.
class Claimant : public detail::Recipe {
 public:
  Claimant(detail::Core& core, detail::Claim::Terms terms, detail::Task on_lost)
      : Recipe(core), terms_(std::move(terms)), on_lost_(std::move(on_lost)) {}

  [[nodiscard]] const detail::Trust& trust() const { return *terms_.trust; }

  void acquire(Timeout timeout, const detail::Claim::OnDecided& done) {
    if (retired()) return when_ready(0ms, done);
    if (claim_ && claim_->active()) return done(Error::already_claimed);
    if (claim_) claim_->withdraw();
    const auto claim = claim_ = std::make_shared<detail::Claim>(core(), terms_, done, on_lost_);
    claim->start(timeout);
  }

  void release(const detail::Waiters::Wake& done) {
    if (const auto claim = claim_) return claim->withdraw(done);
    done(Error::ok);
  }

  void abandon() override {
    Recipe::abandon();
    if (claim_) std::exchange(claim_, nullptr)->withdraw();
  }

 private:
  void resume() override {}

  detail::Claim::Terms terms_;
  detail::Task on_lost_;
  std::shared_ptr<detail::Claim> claim_;
};

}  // namespace

Lock::Lock(Session& session, std::string path, std::function<void()> on_lost)
    : Lock(session, std::move(path), detail::kMutexKind, std::move(on_lost)) {}

Lock::Lock(Session& session, std::string path, std::string_view kind, std::function<void()> on_lost)
    : handle_(detail::launch<Claimant>(session, detail::Claim::Terms{std::move(path), kind},
                                       std::move(on_lost))) {}

Operation<FencingToken> Lock::acquire(Timeout timeout) {
  return {handle_.core(), std::bind_front(&Claimant::acquire, handle_.as<Claimant>(), timeout)};
}

Operation<> Lock::release() {
  return {handle_.core(), std::bind_front(&Claimant::release, handle_.as<Claimant>())};
}

bool Lock::held() const { return handle_.as<Claimant>()->trust().held(); }

std::chrono::steady_clock::time_point Lock::safe_until() const {
  // Read first, so that the time between the two readings shortens the answer.
  const auto steady_now = std::chrono::steady_clock::now();
  return steady_now + (handle_.as<Claimant>()->trust().safe_until.load() - Clock::now());
}

ReadWriteLock::ReadWriteLock(Session& session, const std::string& path, const std::function<void()>& on_lost)
    : reading_(session, path, detail::kReadKind, on_lost),
      writing_(session, path, detail::kWriteKind, on_lost) {}

}  // namespace tanist::coordination
