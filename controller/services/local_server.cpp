#include "controller/services/local_server.h"

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string_view>
#include <vector>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tanist::controller {
namespace {

union AnyAddress {
  sockaddr_storage storage;
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

AnyAddress address_by(int (*query)(int, sockaddr*, socklen_t*), int socket) {
  AnyAddress address{};
  socklen_t size = sizeof address;
  query(socket, &address.any, &size);
  return address;
}

std::string_view host_bytes(const AnyAddress& address) {
  if (address.any.sa_family == AF_INET) return {reinterpret_cast<const char*>(&address.v4.sin_addr), 4};
  return {reinterpret_cast<const char*>(&address.v6.sin6_addr), 16};
}

struct PeerSocket {
  std::uint32_t inode = 0;
  std::uint64_t cgroup = 0;  // That of the process which made it or its listener. Linux tells from 5.8 on.
};

std::uint64_t cgroup_among(std::string_view attributes) {
  rtattr header{};
  std::uint64_t id = 0;
  while (attributes.size() >= sizeof header + sizeof id) {
    std::memcpy(&header, attributes.data(), sizeof header);
    std::memcpy(&id, attributes.data() + sizeof header, sizeof id);
    if (header.rta_type == INET_DIAG_CGROUP_ID) return id;
    if (header.rta_len < sizeof header) break;
    attributes.remove_prefix(std::min<std::size_t>(RTA_ALIGN(header.rta_len), attributes.size()));
  }
  return 0;
}

// The other end of a TCP connection, if that is in our network namespace.
std::optional<PeerSocket> find_peer_socket(const AnyAddress& ours, const AnyAddress& theirs) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = static_cast<std::uint8_t>(ours.any.sa_family), .sdiag_protocol = IPPROTO_TCP}};
  inet_diag_sockid& wanted = request.body.id;
  // The port lies at the same offset in both families.
  wanted.idiag_sport = theirs.v4.sin_port;
  wanted.idiag_dport = ours.v4.sin_port;
  std::memcpy(wanted.idiag_src, host_bytes(theirs).data(), host_bytes(theirs).size());
  std::memcpy(wanted.idiag_dst, host_bytes(ours).data(), host_bytes(ours).size());
  wanted.idiag_cookie[0] = wanted.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
    std::array<char, 256> attributes;
  } reply{};
  const UniqueFd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  ::send(kernel.get(), &request, sizeof request, 0);
  ::recv(kernel.get(), &reply, sizeof reply, 0);
  // With no such connection, the kernel offers whatever listens on the port.
  const bool found = reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.body.id.idiag_dport != 0;
  if (!found || reply.body.idiag_inode == 0) return std::nullopt;
  return PeerSocket{reply.body.idiag_inode, cgroup_among({reply.attributes.data(), reply.attributes.size()})};
}

// Nothing, when we may not see the process's descriptors.
std::optional<bool> holds_socket(pid_t pid, std::uint32_t inode) {
  const std::string wanted = fmt::format("socket:[{}]", inode);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", pid), error), end; entry != end;
       entry.increment(error)) {
    if (std::filesystem::read_symlink(entry->path(), error) == wanted) return true;
    if (error == std::errc::permission_denied) break;
  }
  return error == std::errc::permission_denied ? std::nullopt : std::optional(false);
}

std::string process_field(pid_t pid, std::string_view file, std::string_view label) {
  std::ifstream lines(fmt::format("/proc/{}/{}", pid, file));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return "";
}

// Counted from the end of the name, which may hold anything.
std::vector<std::string> stat_fields(pid_t pid, std::string_view file) {
  const std::string stat = process_field(pid, file, "");
  return absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ');
}

// Whether that cgroup holds the process and nobody else but its children, such as one that saves.
bool has_cgroup_to_itself(pid_t pid, std::uint64_t cgroup) {
  const std::string path = process_field(pid, "cgroup", "0::");
  for (const std::string& directory : {"/sys/fs/cgroup" + path, "/sys/fs/cgroup/unified" + path}) {
    struct stat about{};
    if (::stat(directory.c_str(), &about) != 0 || about.st_ino != cgroup) continue;
    std::ifstream members(directory + "/cgroup.procs");
    bool listed = false;
    for (pid_t member = 0; members >> member;) {
      listed |= member == pid;
      if (member == pid || process_field(member, "status", "PPid:\t") == std::to_string(pid)) continue;
      const bool gone = ::kill(member, 0) != 0 && errno == ESRCH;
      if (!gone) return false;
    }
    return listed;
  }
  return false;
}

bool is_peer(int socket, pid_t pid) {
  const AnyAddress ours = address_by(::getsockname, socket);
  if (ours.any.sa_family == AF_UNIX) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid;
  }
  const std::optional<PeerSocket> peer = find_peer_socket(ours, address_by(::getpeername, socket));
  if (!peer) return false;
  // Under Debian's unit, Redis hides its descriptors even from its own user.
  const std::optional<bool> held = holds_socket(pid, peer->inode);
  return held ? *held : has_cgroup_to_itself(pid, peer->cgroup);
}

}  // namespace

bool is_own_address(const sockaddr* address, socklen_t size) {
  // Connecting a UDP socket sends nothing. It only chooses the source, which for our own address is itself.
  const UniqueFd probe(::socket(address->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (::connect(probe.get(), address, size) != 0) return false;
  const AnyAddress source = address_by(::getsockname, probe.get());
  const bool loopback =
      source.any.sa_family == AF_INET && ntohl(source.v4.sin_addr.s_addr) == INADDR_LOOPBACK;
  const AnyAddress target = address_by(::getpeername, probe.get());
  return loopback || host_bytes(source) == host_bytes(target);
}

UniqueFd pidfd_of_peer(int socket, pid_t pid) {
  UniqueFd pidfd = open_pidfd(pid);
  // Alive after the proof, it cannot have passed its pid on in the meantime.
  if (pidfd && is_peer(socket, pid) && !has_exited(pidfd)) return pidfd;
  return {};
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

std::string process_identity(pid_t pid, const UniqueFd& pidfd) {
  constexpr std::size_t kStartTime = 20;
  const std::vector<std::string> fields = stat_fields(pid, "stat");
  const std::string boot = boot_id();
  if (fields.size() <= kStartTime || boot.empty() || !pidfd || has_exited(pidfd)) return "";
  return fmt::format("{}:{}:{}", pid, fields[kStartTime], boot);
}

UniqueFd pidfd_of_identity(const std::string& identity) {
  const pid_t pid = pid_in_identity(identity);
  if (pid == 0) return {};
  UniqueFd pidfd = open_pidfd(pid);
  if (process_identity(pid, pidfd) == identity && send_signal(pidfd, 0)) return pidfd;
  return {};
}

pid_t pid_in_identity(const std::string& identity) {
  pid_t pid = 0;
  return std::istringstream(identity) >> pid ? pid : 0;
}

std::optional<Duration> main_thread_time(pid_t pid) {
  constexpr std::size_t kUserTicks = 12;
  constexpr std::size_t kSystemTicks = 13;
  const std::vector<std::string> fields = stat_fields(pid, fmt::format("task/{}/stat", pid));
  std::int64_t user = 0;
  std::int64_t system = 0;
  if (fields.size() <= kSystemTicks || !absl::SimpleAtoi(fields[kUserTicks], &user) ||
      !absl::SimpleAtoi(fields[kSystemTicks], &system)) {
    return std::nullopt;
  }
  return (user + system) * (Duration(1s) / ::sysconf(_SC_CLK_TCK));
}

}  // namespace tanist::controller
