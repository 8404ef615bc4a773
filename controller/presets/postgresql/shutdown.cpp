#include "controller/presets/postgresql/shutdown.h"

#include <csignal>

#include "controller/presets/postgresql/archive.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

constexpr Duration kSendersTime = 50ms;
constexpr std::string_view kTheShutdown = "PostgreSQL to shut down";

void await_archiver(const DataDirectory& data, const Postmaster& postmaster,
                    const ProgressDeadline& progress) {
  const pid_t archiver = find_process(postmaster, "archiver");
  const UniqueFd pidfd = archiver != 0 ? open_pidfd(archiver) : UniqueFd();
  if (!pidfd) return;
  std::vector<std::string> later = queued_segments(data);
  if (!later.empty()) later.erase(later.begin());
  // Should we not get to queue them again, Archive::tend does.
  for (const std::string& name : later) unqueue(data, name);
  progress.wait([&] { return has_exited(pidfd); }, [&] { return archiver; }, "the archiver");
  for (const std::string& name : later) {
    if (!is_archived(data, name)) queue(data, name);
  }
}

}  // namespace

bool shut_down(const DataDirectory& data, const std::vector<pid_t>& senders,
               const ProgressDeadline& progress) {
  const Postmaster postmaster = running_postmaster(data);
  postmaster.signal(SIGINT);
  const auto over = [&] {
    return has_exited(postmaster.pidfd) || data.control().state == Control::State::shut_down;
  };
  if (progress.deadline().within(kSendersTime, over, kTheShutdown)) return true;
  // One that cannot send holds the checkpoint up, and so does a logical one until its consumer confirms all.
  for (const pid_t sender : senders) signal_process(data, sender, SIGTERM);
  if (progress.wait(over, [&] { return find_process(postmaster, "checkpointer"); }, kTheShutdown))
    return true;
  log::warn("PostgreSQL's shutdown has made no progress for {}, so it is ended at once.",
            to_text(progress.limit()));
  stop_server_now(data, progress.one_step());
  return false;
}

void finish_shutdown(const DataDirectory& data, const ProgressDeadline& progress) {
  if (const std::optional<Postmaster> postmaster = find_postmaster(data)) {
    if (!has_shut_down(*postmaster, data)) shut_down(data, {}, progress);
    if (!has_exited(postmaster->pidfd)) await_archiver(data, *postmaster, progress);
    // It may stay for a standby that does not answer.
    progress.deadline().within(kSendersTime, [&] { return has_exited(postmaster->pidfd); }, kTheShutdown);
  }
  stop_server_now(data, progress.one_step());
}

}  // namespace tanist::controller::postgresql
