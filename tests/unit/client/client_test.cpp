#include "coordination/client/client.h"

#include <utility>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <gmock/gmock.h>

#include "support/secrets.h"
#include "tests/unit/client/engines.h"

namespace tanist::client {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using wire::CreateMode;
using wire::Error;
using wire::EventType;
using wire::WatchEvent;

void run_until(asio::io_context& loop, const std::function<bool()>& condition) {
  const Instant deadline = Clock::now() + 60s;
  while (!condition()) {
    if (loop.run_one_until(deadline) == 0) throw std::runtime_error("The awaited condition never came.");
  }
}

// A connected client, and all that it has been told.
struct User {
  User(asio::io_context& io, const Options& options) : loop(io) {
    client.emplace(
        loop, options,
        Handlers{.on_status = [this](const SessionStatus& news) { statuses.push_back(status = news); },
                 .on_watch = [this](const WatchEvent& event) { events.push_back(event); }});
    await(SessionState::connected);
  }

  void await(SessionState state) {
    run_until(loop, [&] { return status.state == state; });
  }

  wire::Reply call(wire::Request request) {
    std::optional<wire::Reply> reply;
    client->submit(std::move(request), [&](wire::Reply answer) { reply = std::move(answer); });
    EXPECT_FALSE(reply) << "The callback came from inside submit().";
    run_until(loop, [&] { return reply.has_value(); });
    return *reply;
  }

  asio::io_context& loop;
  SessionStatus status;
  std::vector<SessionStatus> statuses;
  std::vector<WatchEvent> events;
  std::optional<Client> client;
};

// Each test has a chroot of its own, two levels below anything that exists.
class Live : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { ASSERT_EQ(user.call(wire::Create{"/"}).path, "/"); }

  [[nodiscard]] Options options_for(std::uint16_t through) const {
    return {.hosts = {{"127.0.0.1", through}}, .chroot = root, .session_timeout = 40s};
  }

  const std::uint16_t port = engine_port(GetParam());
  const std::string root = "/" + to_hex(random_bytes(8)) + "/root";
  asio::io_context loop;
  Relay relay{loop, port};
  User user{loop, options_for(port)};
};

TEST_P(Live, ZnodesAreCreatedReadChangedAndDeleted) {
  EXPECT_EQ(user.status.timeout, 40s);
  const wire::Reply created = user.call(wire::Create{"/a", "one"});
  EXPECT_EQ(created.path, "/a");
  EXPECT_EQ(created.stat.data_length, 3);
  EXPECT_EQ(user.call(wire::Create{"/a"}).error, Error::node_exists);
  EXPECT_EQ(user.call(wire::Exists{"/a"}).stat, created.stat);
  EXPECT_EQ(user.call(wire::GetData{"/a"}).data, "one");
  EXPECT_EQ(user.call(wire::SetData{"/a", "two", 5}).error, Error::bad_version);
  EXPECT_EQ(user.call(wire::SetData{"/a", std::nullopt, 0}).stat.version, 1);
  EXPECT_EQ(user.call(wire::GetData{"/a"}).data, std::nullopt);
  EXPECT_EQ(user.call(wire::Sync{"/a"}).path, "/a");

  const wire::Reply child = user.call(wire::Create{"/a/n-", "", CreateMode::ephemeral_sequential});
  EXPECT_EQ(child.path, "/a/n-0000000000");
  EXPECT_EQ(child.stat.ephemeral_owner, user.status.id);
  const wire::Reply listing = user.call(wire::GetChildren{"/a"});
  EXPECT_THAT(listing.children, ElementsAre("n-0000000000"));
  EXPECT_EQ(listing.stat.pzxid, child.stat.czxid);
  EXPECT_EQ(user.call(wire::Delete{"/a"}).error, Error::not_empty);
  EXPECT_EQ(user.call(wire::Delete{child.path}).error, Error::ok);
  EXPECT_EQ(user.call(wire::Exists{child.path}).error, Error::no_node);
}

TEST_P(Live, AMultiSucceedsOrFailsAsAWhole) {
  const wire::Reply done =
      user.call(wire::Multi{{wire::Create{"/a"}, wire::SetData{"/a", "x"}, wire::Check{"/a", 1},
                             wire::Create{"/b"}, wire::Delete{"/b"}}});
  EXPECT_EQ(done.error, Error::ok);
  ASSERT_EQ(done.steps.size(), 5U);
  EXPECT_EQ(done.steps[0].path, "/a");
  EXPECT_EQ(done.steps[1].stat.version, 1);

  const wire::Reply failed =
      user.call(wire::Multi{{wire::Create{"/c"}, wire::Check{"/a", 0}, wire::Delete{"/a"}}});
  EXPECT_EQ(failed.error, Error::bad_version);
  const auto with = [](Error error) { return testing::Field(&wire::Reply::error, error); };
  EXPECT_THAT(failed.steps,
              ElementsAre(with(Error::ok), with(Error::bad_version), with(Error::runtime_inconsistency)));
  EXPECT_THAT(user.call(wire::GetChildren{"/"}).children, ElementsAre("a"));
}

TEST_P(Live, TheChrootHoldsAllThatIsMadeUnderIt) {
  user.call(wire::GetChildren{"/", true});
  EXPECT_EQ(user.call(wire::Create{"/", "", CreateMode::persistent_sequential}).path, "/0000000000");
  EXPECT_THAT(user.events, ElementsAre(WatchEvent{EventType::children_changed, "/"}));
  EXPECT_EQ(user.call(wire::GetData{"/../x"}).error, Error::bad_arguments);
  User outsider(loop, {.hosts = {{"localhost", port}}, .session_timeout = 40s});
  EXPECT_THAT(outsider.call(wire::GetChildren{root}).children, ElementsAre("0000000000"));
}

TEST_P(Live, TheLargestRequestThatWeSendIsAccepted) {
  // The header, the path's and the data's lengths, and the version.
  const std::string data(wire::kMaxFrameBytes - 20 - root.size(), 'x');
  EXPECT_EQ(user.call(wire::SetData{"/", data + 'x'}).error, Error::bad_arguments);
  EXPECT_EQ(user.call(wire::SetData{"/", data}).error, Error::ok);
  EXPECT_TRUE(user.call(wire::GetData{"/"}).data == data);
}

TEST_P(Live, PipelinedRepliesKeepTheirOrder) {
  int answered = 0;
  for (int i = 1; i <= 500; ++i) {
    user.client->submit(wire::SetData{"/", "x"}, [&, i](const wire::Reply& reply) {
      EXPECT_EQ(++answered, i);
      EXPECT_EQ(reply.stat.version, i);
    });
  }
  run_until(loop, [&] { return answered == 500; });
}

TEST_P(Live, TheSessionAndItsWatchesSurviveAReconnect) {
  User watcher(loop, options_for(relay.port()));
  const wire::SessionId id = watcher.status.id;
  for (const char* path : {"/changed", "/deleted", "/later"}) {
    watcher.call(wire::Create{path});
    watcher.call(wire::GetData{path, true});
  }
  watcher.call(wire::Exists{"/created", true});
  watcher.call(wire::GetChildren{"/deleted", true});
  watcher.call(wire::GetChildren{"/", true});
  relay.cut();
  EXPECT_EQ(watcher.call(wire::Sync{}).error, Error::connection_loss);
  EXPECT_EQ(watcher.status.state, SessionState::disconnected);
  EXPECT_EQ(watcher.call(wire::Sync{}).error, Error::connection_loss);

  user.call(
      wire::Multi{{wire::SetData{"/changed", "x"}, wire::Delete{"/deleted"}, wire::Create{"/created"}}});
  relay.mend();
  watcher.await(SessionState::connected);
  watcher.call(wire::Sync{});
  EXPECT_EQ(watcher.status.id, id);
  EXPECT_THAT(std::exchange(watcher.events, {}),
              UnorderedElementsAre(
                  WatchEvent{EventType::data_changed, "/changed"}, WatchEvent{EventType::deleted, "/deleted"},
                  WatchEvent{EventType::created, "/created"}, WatchEvent{EventType::children_changed, "/"}));
  watcher.call(wire::Delete{"/later"});
  EXPECT_THAT(watcher.events, ElementsAre(WatchEvent{EventType::deleted, "/later"}));
}

TEST_P(Live, TheLesserReadsAnswer) {
  user.call(wire::Create{"/a", "one"});
  user.call(wire::Create{"/a/e", "", CreateMode::ephemeral});
  EXPECT_EQ(user.call(wire::GetAllChildrenNumber{"/"}).descendants, 2);
  EXPECT_THAT(user.call(wire::GetEphemerals{}).ephemerals, ElementsAre("/a/e"));
  const wire::Reply reply =
      user.call(wire::MultiRead{{wire::GetData{"/b"}, wire::GetData{"/a"}, wire::GetChildren{"/a"}}});
  EXPECT_EQ(reply.error, Error::ok);
  ASSERT_EQ(reply.steps.size(), 3U);
  EXPECT_EQ(reply.steps[0].error, Error::no_node);
  EXPECT_EQ(reply.steps[1].data, "one");
  EXPECT_THAT(reply.steps[2].children, ElementsAre("e"));
}

TEST_P(Live, LoginsAndPersistentWatchesSurviveAReconnect) {
  Options options = options_for(relay.port());
  options.logins = {{.credential = "owner:secret"}};
  options.protected_path = "/mine";
  User owner(loop, options);
  owner.call(wire::Multi{{wire::Create{"/mine"}, wire::Create{"/mined"}}});
  EXPECT_EQ(owner.call(wire::Login{.credential = "later:secret"}).error, Error::ok);
  owner.call(wire::AddWatch{"/mine"});
  relay.cut();
  owner.await(SessionState::disconnected);
  relay.mend();
  owner.await(SessionState::connected);

  EXPECT_THAT(owner.call(wire::WhoAmI{}).identities, testing::Contains(testing::Pair("digest", "later")));
  EXPECT_EQ(user.call(wire::Create{"/mine/a"}).error, Error::no_auth);
  EXPECT_EQ(user.call(wire::Create{"/mined/a"}).error, Error::ok);
  EXPECT_EQ(owner.call(wire::Create{"/mine/a"}).error, Error::ok);
  EXPECT_EQ(owner.call(wire::CheckWatches{"/mine"}).error, Error::ok);
  EXPECT_EQ(owner.call(wire::RemoveWatches{"/mine"}).error, Error::ok);
  EXPECT_EQ(owner.call(wire::CheckWatches{"/mine"}).error, Error::no_watcher);
  EXPECT_THAT(owner.events, ElementsAre(WatchEvent{EventType::created, "/mine/a"},
                                        WatchEvent{EventType::persistent_watch_removed, "/mine"}));
}

TEST_P(Live, AnExpiredSessionIsReportedAndRenewed) {
  Options options = options_for(relay.port());
  options.session_timeout = 4s;
  options.renew_expired_session = true;
  User owner(loop, options);
  const wire::SessionId first = owner.status.id;
  ASSERT_EQ(owner.call(wire::Create{"/lock", "", CreateMode::ephemeral}).error, Error::ok);
  user.call(wire::Exists{"/lock", true});
  relay.cut();
  run_until(loop, [&] { return !user.events.empty(); });
  relay.mend();
  owner.await(SessionState::connected);

  const auto is = [](SessionState state) { return testing::Field(&SessionStatus::state, state); };
  ASSERT_THAT(owner.statuses, ElementsAre(is(SessionState::connected), is(SessionState::disconnected),
                                          is(SessionState::expired), is(SessionState::connected)));
  EXPECT_EQ(owner.statuses[2].id, first);
  EXPECT_NE(owner.status.id, first);
  EXPECT_EQ(owner.call(wire::Exists{"/lock"}).error, Error::no_node);
}

TEST_P(Live, PingsKeepAnIdleSessionAlive) {
  Options options = options_for(port);
  options.session_timeout = 4s;
  User idle(loop, options);
  idle.call(wire::Create{"/idle", "", CreateMode::ephemeral});
  // A younger session with the same timeout and no pings serves as the clock.
  User abandoned(loop, options);
  abandoned.call(wire::Create{"/abandoned", "", CreateMode::ephemeral});
  abandoned.client.reset();
  user.call(wire::Exists{"/abandoned", true});
  run_until(loop, [&] { return !user.events.empty(); });
  EXPECT_THAT(user.call(wire::GetChildren{"/"}).children, ElementsAre("idle"));
}

TEST_P(Live, CloseEndsTheSessionAndLeavesTheLoopNothingToDo) {
  asio::io_context own_loop;
  User owner(own_loop, options_for(port));
  owner.call(wire::Create{"/lock", "", CreateMode::ephemeral});
  ASSERT_EQ(user.call(wire::Exists{"/lock", true}).error, Error::ok);
  bool closed = false;
  owner.client->close([&] { closed = true; });
  own_loop.run();
  EXPECT_TRUE(closed);
  const Instant long_before_expiry = Clock::now() + 30s;
  run_until(loop, [&] { return !user.events.empty(); });
  EXPECT_LT(Clock::now(), long_before_expiry);
}

TEST_P(Live, ACallbackMayDestroyTheClientAndIsThenTheLast) {
  asio::io_context own_loop;
  User doomed(own_loop, options_for(port));
  int callbacks = 0;
  for (int i = 0; i < 10; ++i) {
    doomed.client->submit(wire::Exists{"/"}, [&](const wire::Reply&) {
      doomed.client.reset();
      ++callbacks;
    });
  }
  own_loop.run();
  EXPECT_EQ(callbacks, 1);
}

TEST_P(Live, AFrozenOrRefusingMemberIsPassedOver) {
  const asio::ip::tcp::endpoint any_port(asio::ip::address_v4::loopback(), 0);
  const asio::ip::tcp::acceptor frozen(loop, any_port);
  const asio::ip::tcp::socket refusing(loop, any_port);
  Options options = options_for(port);
  options.preferred = {"127.0.0.1", frozen.local_endpoint().port()};
  options.hosts.push_back({"127.0.0.1", refusing.local_endpoint().port()});
  options.session_timeout = 4s;
  EXPECT_EQ(User(loop, options).call(wire::Exists{"/"}).error, Error::ok);
}

INSTANTIATE_TEST_SUITE_P(apache, Live, testing::Values("apache"));
INSTANTIATE_TEST_SUITE_P(bundled, Live, testing::Values("bundled"));

}  // namespace
}  // namespace tanist::client
