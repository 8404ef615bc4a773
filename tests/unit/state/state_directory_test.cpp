#include "controller/state/state_directory.h"

#include <thread>

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "tests/unit/support/process_rig.h"

namespace tanist::controller {
namespace {

class StateDisk : public ProcessRig {
 protected:
  // The mount is private to one thread, and to those that it starts.
  void on_small_disk(const std::function<void()>& test) {
    std::thread([&] {
      if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
          ::mount("none", folder.c_str(), "tmpfs", 0, "size=1m") != 0) {
        GTEST_SKIP() << "needs the right to mount";
      }
      test();
    }).join();
  }

  [[nodiscard]] bool troubled() const { return state_directory_trouble(folder).has_value(); }
  [[nodiscard]] bool comes_to_hold(const PersistedState& memory) const {
    return wait_until(
        [&] { return decode<StateFile>(read("cluster-orders.json")).value().persisted == memory; });
  }
};

TEST_F(StateDisk, AFullOrReadOnlyDiskIsTrouble) {
  on_small_disk([&] {
    EXPECT_FALSE(troubled());
    EXPECT_TRUE(std::filesystem::is_empty(folder));
    write("ballast", std::string(2 << 20, 'x'));
    EXPECT_TRUE(troubled());
    std::filesystem::remove(folder + "/ballast");
    EXPECT_FALSE(troubled());
    ASSERT_EQ(::mount(nullptr, folder.c_str(), nullptr, MS_REMOUNT | MS_RDONLY, nullptr), 0);
    EXPECT_TRUE(troubled());
  });
}

TEST_F(StateDisk, ANodeThatBelongsToOneClusterDoesNotStartInAnother) {
  {
    const StateDirectory mistyped(folder, "odrers");
  }
  const PersistedState memory{.cluster_id = "id", .last = {.holder = {.node = "a"}, .epoch = Epoch{3}}};
  {
    StateDirectory state(folder, "orders");
    state.remember(memory);
    ASSERT_TRUE(comes_to_hold(memory));
  }
  EXPECT_THROW(StateDirectory(folder, "shop"), std::runtime_error);
  EXPECT_THROW(StateDirectory(folder, "odrers"), std::runtime_error);
  EXPECT_NO_THROW(StateDirectory(folder, "orders"));
  std::filesystem::remove(folder + "/cluster-orders.json");
  EXPECT_NO_THROW(StateDirectory(folder, "shop"));
}

TEST_F(StateDisk, AFailedWriteIsTroubleUntilItIsMadeAgain) {
  StateDirectory state(folder, "orders");
  const std::string obstacle = folder + "/cluster-orders.json.new";
  std::filesystem::create_directory(obstacle);
  state.remember({.cluster_id = "earlier"});
  EXPECT_TRUE(wait_until([&] { return troubled(); }));
  const PersistedState latest{.cluster_id = "latest", .last = {.epoch = Epoch{1}}};
  state.remember(latest);

  std::filesystem::remove(obstacle);

  EXPECT_TRUE(comes_to_hold(latest));
  EXPECT_TRUE(wait_until([&] { return !troubled(); }));
}

TEST_F(StateDisk, AWriteThatHangsIsTrouble) {
  StateDirectory state(folder, "orders");
  const std::string draft = folder + "/cluster-orders.json.new";
  ASSERT_EQ(::mkfifo(draft.c_str(), 0600), 0);
  const PersistedState memory{.cluster_id = "c1", .last = {.epoch = Epoch{1}}};
  state.remember(memory);
  EXPECT_TRUE(wait_until([&] { return troubled(); }));

  // That write now ends, and fails, since a pipe cannot be synced. Nothing but a retry can follow it.
  const UniqueFd reader(::open(draft.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::filesystem::remove(draft);
  EXPECT_TRUE(comes_to_hold(memory));
}

}  // namespace
}  // namespace tanist::controller
