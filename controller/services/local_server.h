#pragma once

#include <optional>
#include <string>

#include <sys/socket.h>
#include <sys/types.h>

#include "support/spawn.h"
#include "support/time.h"

// What the kernel can prove about a server that claims to run on this host.
namespace tanist::controller {

bool is_own_address(const sockaddr* address, socklen_t size);

// A pidfd for `pid`, provided that this very process is at the other end of the connected socket. The pid
// that a server reports may belong to another host or namespace, or the socket may end at a proxy.
UniqueFd pidfd_of_peer(int socket, pid_t pid);

// New at each boot of this host. Empty if the kernel does not tell.
std::string boot_id();

// One word that no other process will ever have, in this boot or another. Empty if it has exited.
std::string process_identity(pid_t pid, const UniqueFd& pidfd);
// A pidfd for the process with that identity, provided that it still runs and we may signal it.
UniqueFd pidfd_of_identity(const std::string& identity);
// 0 when it is no identity.
pid_t pid_in_identity(const std::string& identity);

// The processor time that a process has used, without its other threads and its children.
std::optional<Duration> main_thread_time(pid_t pid);

}  // namespace tanist::controller
