#include "controller/model/records.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "controller/state/state_directory.h"

namespace tanist::controller {
namespace {

// Written by the first release. It must open whole in every later one.
constexpr std::string_view kFormatOneTerm = R"({"cluster_id":"c1","drained":true,"format":1,
  "last":{"address":"[::1]:6379","epoch":7,"home":"h","lease_ms":4000,"node":"a","overrun_ms":10000,
          "process":"p","restored":false,"status":"db1:8018","stuck":true},
  "last_active":"a","poll":{"id":"q","target":{"branch":0,"lineage":"","offset":5,"parent":""}},
  "position":{"branch":9,"lineage":"y","offset":12,"parent":"x"},"released":true,"roster":["a","b"],
  "serving":true,"successor":"b","tenure":"p.3"})";

Breadcrumb sample_breadcrumb() {
  return {.holder = {"a", {"::1", 6379}, {"db1", 8018}, "h", "p"},
          .epoch = Epoch{7},
          .lease = 4s,
          .overrun = 10s,
          .stuck = true};
}

TEST(Records, FormatOneOpensWhole) {
  const ClusterState expected{.cluster_id = "c1",
                              .claim_id = "p.3",
                              .last = sample_breadcrumb(),
                              .released = true,
                              .serving = true,
                              .last_active = "a",
                              .position = Position{"y", 12, "x", 9},
                              .successor = "b",
                              .drained = true,
                              .known_nodes = {"a", "b"},
                              .poll = Poll{"q", Position{.offset = 5}}};
  EXPECT_EQ(decode<ClusterState>(kFormatOneTerm), expected);
  EXPECT_EQ(decode<ClusterState>(encode(expected)), expected);
}

TEST(Records, AMemberSurvivesTheRoundTrip) {
  const NodeRecord node{
      .identity = sample_breadcrumb().holder,
      .lease = 1s,
      .priority = 3,
      .role = Role::standby,
      .health = healthcheck::State::not_responding,
      .can_promote = true,
      .following = true,
      .service = ServiceRole::stopped,
      .may_take_writes = true,
      .tells_position = true,
      .position = Position{"y", 12},
      .has_data = false,
      .replicating = true,
      .answered = "q",
      .persisted = PersistedState{"c1", sample_breadcrumb(), {}, {}, "6379", false, 3, {"x"}},
      .obstacle = "unfit",
      .rate_limited = true,
      .apart = true,
      .durable = true,
      .instance = "i",
      .fingerprint = "6379",
      .look_time = 100ms,
      .reports = {{"b", "j", AddressState::other_server, "why"}}};
  EXPECT_EQ(decode<NodeRecord>(encode(node)), node);
}

TEST(Records, ATermsNotesSurviveTheRoundTrip) {
  const ClusterState state{.closed = true,
                           .ancestors = {{"x", 9}},
                           .notes = {{"b", {"db2", 6379}, "6379", "i", true, true, 7, 8}, {.node = "c"}}};
  EXPECT_EQ(decode<ClusterState>(encode(state)), state);
}

TEST(Records, ABreadcrumbNeedsOnlyANodeAndIgnoresUnknownKeys) {
  const auto read = decode<Breadcrumb>(R"({"node":"a","address":"db1:6379","colour":"red"})");
  EXPECT_EQ(read, (Breadcrumb{.holder = {.node = "a", .address = {"db1", 6379}}}));
}

TEST(Records, DamageAndLaterFormatsAreNeverReadAsEmpty) {
  for (const std::string& text :
       {std::string(), std::string("[]"), std::string("{}"), std::string(R"({"node":"a")"),
        std::string(R"({"node":"a","format":2})"), std::string(R"({"node":7})"),
        std::string(R"({"node":"a","epoch":-1})"), std::string(R"({"node":"a","epoch":1e30})"),
        std::string(R"({"node":"a","epoch":18446744073709551615})"),
        std::string(R"({"node":"a","lease_ms":9223372036854775807})"),
        std::string(R"({"node":"a","address":"no port"})"), std::string(60'000, '[')}) {
    EXPECT_EQ(decode<Breadcrumb>(text), std::nullopt) << text.substr(0, 60);
  }
}

class StateDirectoryTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root); }

  std::string root = testing::TempDir() + "tanist-state-XXXXXX";
};

TEST_F(StateDirectoryTest, KeepsItsHomeAndMemory) {
  const PersistedState persisted{"c1", sample_breadcrumb(), Position{"y", 12}};
  std::string installation_id;
  {
    StateDirectory first(root + "/new/folder", "orders");
    installation_id = first.installation_id();
    first.remember(persisted);
  }

  const StateDirectory again(root + "/new/folder", "orders");
  EXPECT_EQ(again.installation_id(), installation_id);
  EXPECT_EQ(again.persisted(), persisted);
}

TEST_F(StateDirectoryTest, RefusesASecondSidecar) {
  const StateDirectory first(root, "orders");
  EXPECT_THROW(StateDirectory(root, "orders"), std::runtime_error);
}

TEST_F(StateDirectoryTest, LeavesADamagedFileAlone) {
  const std::string file = root + "/cluster-orders.json";
  std::ofstream(file) << "{\"home\":";

  EXPECT_THROW(StateDirectory(root, "orders"), std::runtime_error);
  EXPECT_EQ(std::filesystem::file_size(file), 8U);
}

}  // namespace
}  // namespace tanist::controller
