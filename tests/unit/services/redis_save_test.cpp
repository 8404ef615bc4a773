#include "tests/unit/services/redis_rig.h"

namespace tanist::controller::redis {
namespace {

class RedisSave : public Redis {
 protected:
  RedisSave() { settings.state_dir = folder; }

  void begin_save(Service& service) {
    earlier_ = observe(service).saved;
    ASSERT_TRUE(perform(service, TaskKind::save).ok);
  }

  SavedData end_of_save(Service& service) {
    EXPECT_TRUE(run_until([&] { return observe(service).saved != earlier_; }));
    EXPECT_EQ(observe(service).activity, "");
    return observe(service).saved.value();
  }

  SavedData save(Service& service) {
    begin_save(service);
    return end_of_save(service);
  }

  const Server& load(const SavedData& saved) {
    EXPECT_EQ(saved.outcome, SavedData::Outcome::saved) << saved.cause;
    const Server& server =
        start({"--dir", std::filesystem::path(saved.path).parent_path(), "--dbfilename", "dump.rdb"});
    EXPECT_TRUE(run_until([&] { return call(server, {"PING"}).ok(); }));
    return server;
  }

  const Server& start_detached(const std::string& keys) {
    const Server& server = start();
    must(server, {"DEBUG", "POPULATE", keys});
    must(server, {"REPLICAOF", "127.0.0.1", "0"});
    return server;
  }

  std::string digest(const Server& server) { return call(server, {"DEBUG", "DIGEST"}).text; }
  [[nodiscard]] bool nothing_is_kept() const { return std::filesystem::is_empty(folder + "/saved"); }

 private:
  std::optional<SavedData> earlier_;
};

TEST_F(RedisSave, TheFileLoadsAndHoldsEverything) {
  const Server& server = start({"--rdbcompression", "no"});
  must(server, {"DEBUG", "POPULATE", "10000"});
  must(server, {"SET", std::string("binary\0\r\n\xFF", 10), std::string(3 << 20, 'x')});
  must(server, {"SET", std::string(70000, 'k'), "long key"});
  must(server, {"SET", "", "empty key", "PX", "5000000"});
  must(server,
       {"FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('hi', function() return 'hi' end)"});
  must(server, {"EVAL", R"(redis.call('SELECT', 11)
      for i = 1, 1000 do
        redis.call('RPUSH', 'list', i) redis.call('SADD', 'set', 'm' .. i) redis.call('HSET', 'hash', i, i)
        redis.call('ZADD', 'zset', i / 3, i) redis.call('XADD', 'stream', '*', 'n', i)
      end
      redis.call('SET', 'key:1', 'also in database 0'))",
                "0"});
  must(server, {"REPLICAOF", "127.0.0.1", "0"});

  const SavedData saved = save(service_for(add_user(server, all_rights)));
  EXPECT_GT(changes, 0);
  const Server& copy = load(saved);
  EXPECT_EQ(digest(copy), digest(server));
  EXPECT_EQ(call(copy, {"FCALL", "hi", "0"}).text, "hi");
  const Words expiry{"EVAL_RO", "return tostring(redis.call('PEXPIRETIME', ''))", "0"};
  EXPECT_NEAR(std::stod(call(copy, expiry).text), std::stod(call(server, expiry).text), to_millis(kPatience));
  EXPECT_EQ(std::filesystem::file_size(saved.path), saved.bytes);
  EXPECT_EQ(std::filesystem::status(saved.path).permissions(), std::filesystem::perms(0600));
}

TEST_F(RedisSave, AnEmptyServerWithNoFunctionsGivesAFileThatLoads) {
  const Server& server = start(as_replica);
  Service& service = service_for(add_user(server, all_rights + " -function|dump"));
  EXPECT_TRUE(info_of(load(save(service))).keys().empty());
}

// Each round lets the table shrink under the cursor, which is when SCAN repeats keys.
TEST_F(RedisSave, ATableThatShrinksMeanwhileStillGivesAFileThatLoads) {
  const Server& server = start({"--hz", "500"});
  Service& service = service_for(server.login);
  must(server, {"DEBUG", "POPULATE", "4000", "kept"});
  const std::string wanted = digest(server);
  for (int round = 0; round < 3; ++round) {
    must(server, {"DEBUG", "POPULATE", "60000", "gone"});
    begin_save(service);
    const Words thin{"EVAL", "for i = 0, 59999 do redis.call('DEL', 'gone:' .. i) end", "0"};
    must(server, thin);
    const Server& copy = load(end_of_save(service));
    must(copy, thin);
    EXPECT_EQ(digest(copy), wanted);
  }
}

TEST_F(RedisSave, ItIsImpossiblePastTheBoundUntilAReloadRaisesThat) {
  const Server& server = start_detached("1000");
  Service& service = service_for(server.login);
  for (const std::int64_t bound : {0, 100, 10000}) {
    settings.max_saved_bytes = bound;
    service.reload(settings);
    EXPECT_EQ(save(service).outcome, SavedData::Outcome::impossible);
    EXPECT_EQ(info_of(server).number("cmdstat_dump", "calls") > 0, bound == 10000);
  }
  EXPECT_TRUE(nothing_is_kept());
  settings.max_saved_bytes = 1 << 20;
  service.reload(settings);
  EXPECT_EQ(save(service).outcome, SavedData::Outcome::saved);
}

TEST_F(RedisSave, ItIsImpossibleWhenRedisForbidsReading) {
  const Server& server = start_detached("10");
  for (const std::string& rights : {failover_rights, all_rights + " resetkeys"}) {
    EXPECT_EQ(save(service_for(add_user(server, rights))).outcome, SavedData::Outcome::impossible);
  }
  must(server, {"CONFIG", "SET", "replica-serve-stale-data", "no"});
  EXPECT_EQ(save(service_for(server.login)).outcome, SavedData::Outcome::impossible);
  EXPECT_TRUE(nothing_is_kept());
}

TEST_F(RedisSave, AChangeOfRoleOrHistoryOrARestartFailsIt) {
  Server& server = start();
  Service& service = service_for(server.login);
  const std::function<void()> mishaps[] = {
      [&] { perform(service, TaskKind::follow, {"127.0.0.1", 0}); },
      [&] { perform(service, TaskKind::promote); },
      [&] { must(server, {"DEBUG", "CHANGE-REPL-ID"}); },
      [&] { restart(server); },
  };
  must(server, {"DEBUG", "POPULATE", "200000"});
  for (const auto& mishap : mishaps) {
    must(server, {"CONFIG", "RESETSTAT"});
    begin_save(service);
    ASSERT_TRUE(run_until([&] { return info_of(server).number("cmdstat_dump", "calls") > 0; }));
    EXPECT_NE(observe(service).activity, "");
    mishap();
    EXPECT_EQ(end_of_save(service).outcome, SavedData::Outcome::failed);
    EXPECT_TRUE(nothing_is_kept());
  }
}

}  // namespace
}  // namespace tanist::controller::redis
