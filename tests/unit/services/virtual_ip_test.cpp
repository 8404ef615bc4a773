#include "controller/services/virtual_ip/virtual_ip.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>

#include "controller/presets/registry.h"
#include "support/process.h"
#include "tests/unit/services/service_rig.h"

namespace tanist::controller {
namespace {

// Runs in a network namespace of its own, with the interface "near", whose cable ends at "far".
class VirtualIp : public ServiceRig {
 protected:
  void SetUp() override {
    if (::unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "this takes the right to make a network namespace";
    run("ip link set lo up");
    plug_in();
    settings.hooks.promote = settings.hooks.demote = shell("true");
  }

  void TearDown() override {
    service_.reset();
    ::setns(home_.get(), CLONE_NEWNET);
    ServiceRig::TearDown();
  }

  void run(const std::string& command) {
    std::optional<Process> process;
    const auto result = outcome_of<ProcessResult>([&](const auto& done) {
      process.emplace(io, shell(command), ProcessOptions{.timeout = kPatience}, done);
    });
    EXPECT_TRUE(result.ok()) << command;
  }

  void plug_in() { run("ip link add near up type veth peer name far && ip link set far up"); }

  Service& standby(const config::VirtualIp& address) {
    return service_.emplace(io, address, make_service(io, settings, {}));
  }

  Service& active(const config::VirtualIp& address) {
    standby(address);
    const Instant later = Clock::now() + 1h;
    service_->on_grant({Epoch{7}, later, later, later});
    EXPECT_TRUE(perform(*service_, TaskKind::promote).ok);
    return *service_;
  }

  bool comes_to_fault(bool wanted) {
    return run_until([&] { return observe(*service_).fault.empty() != wanted; });
  }

  const config::VirtualIp v4{.address = "10.0.0.100", .prefix = 32, .interface = "near"};
  const config::VirtualIp v6{.address = "fd00::100", .prefix = 128, .interface = "near"};

 private:
  UniqueFd home_{::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)};
  std::optional<VirtualIpService> service_;
};

TEST_F(VirtualIp, AStandbyHasAFaultWhileItsLinkIsDownUnpluggedOrGone) {
  standby(v4);
  for (const std::string end : {"near", "far"}) {
    ASSERT_TRUE(comes_to_fault(false));
    run("ip link set " + end + " down");
    ASSERT_TRUE(comes_to_fault(true));
    run("ip link set " + end + " up");
  }
  ASSERT_TRUE(comes_to_fault(false));
  run("ip link delete near");
  EXPECT_TRUE(comes_to_fault(true));
  EXPECT_FALSE(InterfaceAddress(v4).present());
}

TEST_F(VirtualIp, AnActiveGetsItsAddressBackWhenTheFaultIsCured) {
  active(v6);
  const std::string ipv6_off = " > /proc/sys/net/ipv6/conf/near/disable_ipv6";
  const std::pair<std::string, std::function<void()>> faults[] = {
      {"ip link delete near", [&] { plug_in(); }},
      {"ip link set near down", [&] { run("ip link set near up"); }},
      {"echo 1" + ipv6_off, [&] { run("echo 0" + ipv6_off); }},
  };
  for (const auto& [harm, cure] : faults) {
    run(harm);
    ASSERT_TRUE(comes_to_fault(true)) << harm;
    cure();
    ASSERT_TRUE(run_until([&] { return InterfaceAddress(v6).present(); })) << harm;
    ASSERT_TRUE(comes_to_fault(false)) << harm;
  }
}

TEST_F(VirtualIp, ADemotionResetsTheConnectionsAtTheAddressAndNoOthers) {
  Service& service = active(v4);
  const UniqueFd listener(::socket(AF_INET6, SOCK_STREAM, 0));
  const sockaddr_in6 everywhere{.sin6_family = AF_INET6, .sin6_port = htons(7000)};
  ASSERT_EQ(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&everywhere), sizeof everywhere), 0);
  ::listen(listener.get(), 2);
  const auto connect_to = [](const char* host) {
    UniqueFd client(::socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in from{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const sockaddr_in to{AF_INET, htons(7000), {::inet_addr(host)}};
    EXPECT_EQ(::bind(client.get(), reinterpret_cast<const sockaddr*>(&from), sizeof from), 0);
    EXPECT_EQ(::connect(client.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to), 0);
    return client;
  };
  const auto ended = [](const UniqueFd& client) {
    pollfd watched{client.get(), POLLIN};
    return ::poll(&watched, 1, 0) == 1;
  };
  const UniqueFd through_it = connect_to("10.0.0.100");
  const UniqueFd beside_it = connect_to("127.0.0.1");

  ASSERT_TRUE(perform(service, TaskKind::demote).ok);

  EXPECT_TRUE(run_until([&] { return ended(through_it); }));
  EXPECT_FALSE(ended(beside_it));
  EXPECT_FALSE(InterfaceAddress(v4).present());
}

}  // namespace
}  // namespace tanist::controller
