#include "controller/services/redis/warnings.h"

#include "controller/services/redis/info.h"
#include "support/log.h"

namespace tanist::controller::redis {

void warn_of_unsafe_settings(Connection& connection, const std::string& name) {
  // Redis does not tell what its file says. But a primary that was never told to be one started as one.
  connection.call({"INFO", "all"}, [name](const Reply& reply) {
    const Info info(reply.text);
    const bool told = !info.text("cmdstat_replicaof").empty() || !info.text("cmdstat_slaveof").empty();
    if (info.text("role") != "master" || told) return;
    log::warn(
        "{} started as a primary, so after a restart it would take writes without the lock. Add "
        "\"replicaof 127.0.0.1 0\" to its configuration file.",
        name);
  });
  connection.call({"CONFIG", "GET", "replica-read-only"}, [name](const Reply& reply) {
    if (reply.items.size() != 2 || reply.items[1] != "no") return;
    log::warn(
        "{} takes writes even as a replica, so no demotion can stop them. Set \"replica-read-only yes\".",
        name);
  });
}

}  // namespace tanist::controller::redis
