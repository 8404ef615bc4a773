#include "controller/presets/redis/saver.h"

#include <csignal>
#include <system_error>

#include "controller/presets/redis/dump.h"
#include "support/background.h"
#include "support/secrets.h"

namespace tanist::controller::redis {
namespace {

SavedData save(const Settings& login, const std::string& state_dir, std::int64_t max_bytes,
               const std::atomic<bool>& cancelled) {
  // hiredis would raise SIGPIPE, and every other signal is the loop's business.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  SavedCopy copy(state_dir, max_bytes, "redis");
  dump_dataset(login, copy, cancelled);
  SavedData result = copy.finish();
  if (result.outcome == SavedData::Outcome::saved) result.path += "/dump.rdb";
  return result;
}

}  // namespace

void Saver::begin(const Settings& login, const std::string& state_dir, std::int64_t max_bytes) {
  if (cancelled_) return;
  cancelled_ = std::make_shared<std::atomic<bool>>(false);
  const auto report = [this, send = mailbox_.sender()](const SavedData& result) {
    send([this, result] {
      cancelled_.reset();
      latest_ = result;
      on_end_();
    });
  };
  try {
    run_in_background([=, cancelled = cancelled_] { report(save(login, state_dir, max_bytes, *cancelled)); });
  } catch (const std::system_error& error) {
    // The guard must outlive a shortage of threads.
    report({.id = to_hex(random_bytes(8)), .outcome = SavedData::Outcome::failed, .cause = error.what()});
  }
}

void Saver::cancel() {
  if (cancelled_) *cancelled_ = true;
}

void Saver::describe(Observation& seen) const {
  seen.saved = latest_;
  if (cancelled_ && !*cancelled_) seen.activity = "is having its data saved aside";
}

}  // namespace tanist::controller::redis
