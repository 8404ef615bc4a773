#pragma once

#include <string_view>

namespace tanist::controller {

// Resets the TCP connections at one of this host's addresses whose peers have not been sent an end, since
// nothing can tell them once the address is gone. The address is 4 or 16 bytes in network order.
//
// It gives up after a few hundredths of a second. Without CAP_NET_ADMIN or a kernel built with
// CONFIG_INET_DIAG_DESTROY it does nothing.
void reset_connections_at(std::string_view address);

}  // namespace tanist::controller
