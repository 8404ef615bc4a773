#include "controller/failover/service/local_service.h"

#include <gtest/gtest.h>

namespace tanist::controller {
namespace {

using healthcheck::State;

// With no role hook, nothing but its health tells whether a service that was never demoted is running.
bool may_take_writes(State checks, const Observation& seen) {
  LocalService service;
  service.on(HealthChanged{checks});
  service.on(Observed{seen});
  Step step;
  service.assess(step, config::Settings{});
  return service.may_take_writes();
}

TEST(LocalService, OneOfUnknownRoleMayTakeWritesWhileItShowsLife) {
  EXPECT_TRUE(may_take_writes(State::healthy, {}));
  EXPECT_TRUE(may_take_writes(State::degraded, {}));
  EXPECT_TRUE(may_take_writes(State::healthy, {.resource_trouble = "lately, a unit did not stop"}));
  EXPECT_TRUE(may_take_writes(State::healthy, {.fault = "the virtual IP's interface is down"}));
  EXPECT_FALSE(may_take_writes(State::not_responding, {}));
  EXPECT_FALSE(may_take_writes(State::healthy, {.role = ServiceRole::standby}));
}

}  // namespace
}  // namespace tanist::controller
