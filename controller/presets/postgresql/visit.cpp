#include "controller/presets/postgresql/visit.h"

#include <utility>

#include "controller/presets/postgresql/postmaster.h"

namespace tanist::controller::postgresql {
namespace {

Sighting log_in_twice(const Settings& settings, const Endpoint& address, KeptLogins& logins,
                      const Deadline& deadline) {
  const std::unique_lock lock(logins.mutex, std::try_to_lock);
  if (!lock) return {.reach = Reach::anonymous, .detail = "an earlier call is still under way"};
  bool admitted = false;
  try {
    const std::string lock_file = logins.login.get(remote_login(settings), address, deadline)
                                      .value(deadline, "SELECT pg_read_file('postmaster.pid')");
    logins.login.close();
    admitted = true;
    const Connection replica(replication_login(settings), address, deadline);
    return {.reach = Reach::identified, .instance = instance_named_by(lock_file)};
  } catch (const LoginRefused& refusal) {
    // A wrong password or a full server would be the same at any node, and so speaks against none.
    return {.reach = refusal.cause == LoginRefused::Cause::access ? Reach::unreachable : Reach::anonymous,
            .detail = refusal.what(),
            .login_refused = refusal.cause == LoginRefused::Cause::password};
  } catch (const std::exception& failure) {
    const bool slow = logins.login.waiting() != nullptr && logins.login.waiting()->accepted();
    if (!slow) logins.login.close();
    const bool alive = admitted || slow || has_sqlstate(failure.what());
    return {.reach = alive ? Reach::anonymous : Reach::unreachable, .detail = failure.what()};
  }
}

}  // namespace

Visit::Visit(asio::io_context& io, const Settings& settings, const CallService& request,
             std::shared_ptr<KeptLogins> logins, const std::function<void(Sighting)>& done)
    : deadline_(Deadline().at_most(request.timeout * 3 / 4)),
      mailbox_(io),
      overrun_(io),
      worker_(settings.data_dir) {
  worker_.run([settings, address = request.address, logins = std::move(logins), deadline = deadline_, done,
               send = mailbox_.sender()] {
    send([done, sighting = log_in_twice(settings, address, *logins, deadline)] { done(sighting); });
  });
  // The thread may be stuck in a look-up of the name.
  overrun_.after(request.timeout, [done, where = to_text(request.address)] {
    done({.detail = where + " took no connection in time"});
  });
}

}  // namespace tanist::controller::postgresql
