#include "controller/services/virtual_ip/connection_reset.h"

#include <cstdint>
#include <cstring>
#include <string>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "support/spawn.h"
#include "support/time.h"

namespace tanist::controller {
namespace {

// The guard's loop also enforces the lease.
constexpr Duration kLongestReset = 25ms;
constexpr std::uint32_t kOpenStates = 1U << TCP_ESTABLISHED | 1U << TCP_CLOSE_WAIT;
constexpr std::uint32_t kClosingStates = 1U << TCP_FIN_WAIT1 | 1U << TCP_LAST_ACK | 1U << TCP_CLOSING;
constexpr std::size_t kListingBytes = 32 << 10;

UniqueFd open_diagnostics() {
  return UniqueFd(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
}

void ask_kernel(const UniqueFd& kernel, std::uint16_t type, std::uint16_t flags, std::uint8_t family,
                const inet_diag_sockid& socket) {
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof request, .nlmsg_type = type, .nlmsg_flags = flags},
            {.sdiag_family = family,
             .sdiag_protocol = IPPROTO_TCP,
             .idiag_states = kOpenStates | kClosingStates,
             .id = socket}};
  ::send(kernel.get(), &request, sizeof request, 0);
}

// The FIN counts as one byte of the queue. Behind any more, it may not have left.
bool peer_is_untold(const inet_diag_msg& socket) {
  return (kOpenStates & 1U << socket.idiag_state) != 0 || socket.idiag_wqueue > 1;
}

void reset_in_family(std::uint8_t family, std::string_view address, Instant give_up_at) {
  const UniqueFd lister = open_diagnostics();
  const UniqueFd destroyer = open_diagnostics();
  ask_kernel(lister, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, family, {});
  std::string listing(kListingBytes, '\0');
  // On a busy host the time may be up already, and the first part is mostly the whole list.
  for (bool first = true; first || Clock::now() < give_up_at; first = false) {
    // The kernel makes each part of the list within the call before it, so none has to be waited for.
    const ssize_t size = ::recv(lister.get(), listing.data(), listing.size(), 0);
    if (size <= 0) return;
    struct {
      nlmsghdr header;
      inet_diag_msg socket;
    } entry{};
    for (std::size_t at = 0; at + sizeof entry <= static_cast<std::size_t>(size);
         at += NLMSG_ALIGN(entry.header.nlmsg_len)) {
      std::memcpy(&entry, listing.data() + at, sizeof entry);
      if (entry.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      if (std::memcmp(entry.socket.id.idiag_src, address.data(), address.size()) == 0 &&
          peer_is_untold(entry.socket))
        ask_kernel(destroyer, SOCK_DESTROY, NLM_F_REQUEST, family, entry.socket.id);
    }
  }
}

}  // namespace

void reset_connections_at(std::string_view address) {
  const Instant give_up_at = Clock::now() + kLongestReset;
  if (address.size() == sizeof(in6_addr)) return reset_in_family(AF_INET6, address, give_up_at);
  reset_in_family(AF_INET, address, give_up_at);
  // A server that listens on :: takes IPv4 connections at ::ffff:A.B.C.D.
  reset_in_family(AF_INET6, std::string(10, '\0').append(2, '\xFF').append(address), give_up_at);
}

}  // namespace tanist::controller
