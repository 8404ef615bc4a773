#include "support/resolve.h"

#include <array>
#include <map>
#include <mutex>
#include <utility>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <netdb.h>

#include "support/background.h"

namespace tanist {
namespace {

Lookup::Addresses find_addresses(const std::string& host, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return {};
  Lookup::Addresses addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      addresses.emplace_back(text.data());
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace

struct Lookup::Waiter : std::enable_shared_from_this<Waiter> {
  Waiter(asio::io_context& loop, std::function<void(Addresses)> callback)
      : work(loop.get_executor()), on_done(std::move(callback)) {}

  void deliver(Addresses addresses) {
    asio::post(work.get_executor(), [weak = weak_from_this(), addresses = std::move(addresses)]() mutable {
      const auto self = weak.lock();
      if (!self) return;
      self->work.reset();
      self->on_done(std::move(addresses));
    });
  }

  asio::executor_work_guard<asio::io_context::executor_type> work;
  std::function<void(Addresses)> on_done;
};

// Who waits for which name. A name is listed for as long as its thread runs.
struct Lookup::Registry {
  // Never destroyed, since a stuck thread may outlive main().
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void join(const std::string& host, Waiter* waiter) {
    const std::lock_guard lock(mutex);
    const auto [entry, first] = waiters.try_emplace(host);
    entry->second.push_back(waiter);
    if (!first) return;
    try {
      run_in_background([this, host] { finish(host, find_addresses(host, 0)); });
    } catch (const std::system_error&) {
      waiters.erase(entry);
      waiter->deliver({});
    }
  }

  void leave(const std::string& host, Waiter* waiter) {
    const std::lock_guard lock(mutex);
    if (const auto entry = waiters.find(host); entry != waiters.end()) std::erase(entry->second, waiter);
  }

  void finish(const std::string& host, const Addresses& addresses) {
    const std::lock_guard lock(mutex);
    for (Waiter* waiter : waiters[host]) waiter->deliver(addresses);
    waiters.erase(host);
  }

  std::mutex mutex;
  std::map<std::string, std::vector<Waiter*>> waiters;
};

Lookup::Lookup(asio::io_context& loop, const std::string& host, std::function<void(Addresses)> on_done)
    : host_(host), waiter_(std::make_shared<Waiter>(loop, std::move(on_done))) {
  if (Addresses literal = find_addresses(host, AI_NUMERICHOST); !literal.empty()) {
    waiter_->deliver(std::move(literal));
  } else {
    Registry::instance().join(host, waiter_.get());
  }
}

Lookup::~Lookup() {
  Registry::instance().leave(host_, waiter_.get());
  // Losing its last work would stop a loop that has yet to be run.
  if (waiter_->work.owns_work()) asio::post(waiter_->work.get_executor(), [] {});
}

}  // namespace tanist
