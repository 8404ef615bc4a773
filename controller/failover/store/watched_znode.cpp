#include "controller/failover/store/watched_znode.h"

namespace tanist::controller {

wire::Error WatchedZnode::collect(Step& step) {
  using Finding = client::StandingRead::Finding;
  const std::optional<wire::Reply> reply = reply_.take();
  if (!reply) return wire::Error::ok;
  const Finding finding = read_.finish(reply->error);
  if (finding == Finding::failed) return reply->error;
  if (finding != Finding::appeared) store(step.now(), finding == Finding::found, *reply);
  if (read_.probe_due()) refresh(step);
  return wire::Error::ok;
}

void WatchedZnode::refresh(Step& step) {
  if (read_.due()) reply_ = step.ask(read_.begin(path_));
}

void WatchedZnode::store(Instant now, bool exists, const wire::Reply& reply) {
  const std::string data = reply.data.value_or("");
  const bool same_data = exists == exists_ && data == data_;
  if (!same_data) parse(exists ? std::optional(data) : std::nullopt);
  if (!same_data || reply.stat != stat_ || seen_at_ == Instant::min()) seen_at_ = now;
  exists_ = exists;
  data_ = data;
  stat_ = reply.stat;
}

}  // namespace tanist::controller
