#include "controller/failover/facts/key_count.h"

#include <gtest/gtest.h>

namespace tanist::controller {
namespace {

// The active has 100 keys at offset 1000.
bool falls_short_with_ten_keys_at(std::int64_t offset) {
  ClusterState state{.position = Position{.lineage = "x", .offset = 1000}};
  state.serving = true;
  state.last_active = "a";
  state.notes = {{.node = "a", .keys = 100}, {.node = "b"}};
  NodeRecord self{.identity = {.node = "b"}, .position = Position{.lineage = "x", .offset = offset}};
  self.keys = 10;
  KeyCount count;
  count.compare(state, Instant(), self, 1s);
  count.compare(state, Instant() + 2s, self, 1s);
  return count.falls_short();
}

TEST(KeyCount, AStandbyThatIsOnlyBehindWasNotEmptied) {
  EXPECT_FALSE(falls_short_with_ten_keys_at(100));
  EXPECT_TRUE(falls_short_with_ten_keys_at(1000));
}

}  // namespace
}  // namespace tanist::controller
