#include <csignal>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/debian.h"
#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/replication.h"
#include "controller/presets/postgresql/settings.h"
#include "controller/presets/postgresql/slots.h"
#include "controller/presets/postgresql/timelines.h"
#include "controller/presets/postgresql/wal.h"
#include "controller/presets/registry.h"
#include "tests/unit/api/sockets.h"
#include "tests/unit/services/service_rig.h"

namespace tanist::controller::postgresql {
namespace {

TEST(PostgresqlTimelines, ANumberAloneDoesNotNameATimeline) {
  const Ancestry fourth(4, "1\t0/100\tno recovery target specified\n\n# A remark\n2\t1/0\tthe same\n");
  EXPECT_EQ(fourth.leaves({1, 0}), 0x100);
  EXPECT_EQ(fourth.leaves({2, 0x100}), 0x1'0000'0000);
  EXPECT_EQ(fourth.leaves({2, 0x180}), 0) << "another server's second timeline";
  EXPECT_EQ(fourth.leaves({3, 0x200}), 0);
  EXPECT_GT(fourth.leaves(fourth.tip()), 0x1'0000'0000);
}

TEST(PostgresqlTimelines, APositionNamesItsDatabaseAndItsParent) {
  const Position second = Ancestry(2, "1\t0/100\treason\n").position(7, 0x200);
  EXPECT_EQ(second.parent, Ancestry(1, "").position(7, 0x50).lineage);
  EXPECT_NE(second.parent, Ancestry(1, "").position(8, 0x50).lineage);
  EXPECT_EQ(second.branch, 0x100);
  EXPECT_EQ(second.generation, 2);
}

TEST(PostgresqlNames, NoTwoNodesShareASlotAndNoneBreaksOutOfItsText) {
  EXPECT_EQ(slot_name("db_1"), "tanist_db_1");
  EXPECT_NE(slot_name("db-1"), slot_name("db.1"));
  EXPECT_NE(slot_name("DB_1"), slot_name("db_1"));
  EXPECT_LE(slot_name(std::string(200, 'x')).size(), 63U);
  EXPECT_EQ(slot_name("a'), *").find_first_of("'), *"), std::string::npos);
  EXPECT_EQ(to_conninfo({{"user", R"(a' host='b\)"}}), R"(user='a\' host=\'b\\')");
}

// A real standby with no upstream, behind the preset.
class PostgresqlStandby : public ServiceRig {
 protected:
  using Outcome = healthcheck::Outcome;

  void SetUp() override {
    if (!std::filesystem::exists(server.bin_dir)) GTEST_SKIP() << "needs Debian's postgresql";
    write("password", server.password);
    ASSERT_TRUE(::geteuid() != 0 || std::system(("chown postgres " + folder).c_str()) == 0);
    ASSERT_TRUE(
        as_owner("initdb --no-sync --wal-segsize=1 -U postgres -A scram-sha-256 --pwfile=password data"));
    configure(
        fmt::format("fsync = off\nlisten_addresses = ''\nunix_socket_directories = '{}'\n"
                    "max_connections = 4\nsuperuser_reserved_connections = 0\nshared_buffers = 1MB\n"
                    "log_min_messages = panic",
                    folder));
    // A standby may not have lower limits than its control file.
    ASSERT_TRUE(as_owner("postgres --single -D data postgres </dev/null"));
    settings.state_dir = folder;
    settings.preset = server;
    service = &attach(settings);
    ASSERT_EQ(observe(*service).role, ServiceRole::stopped);
    ASSERT_TRUE(perform(*service, TaskKind::detach).ok);
    ASSERT_TRUE(run_until([&] { return observe(*service).applied.has_value(); }));
  }

  void TearDown() override {
    if (service != nullptr) stop_server_now(DataDirectory(server.data_dir), Deadline().at_most(kPatience));
    if (service != nullptr && ::geteuid() == 0)
      std::filesystem::remove_all(LocalDatabase(settings).secrets.path);
    ServiceRig::TearDown();
  }

  [[nodiscard]] bool as_owner(const std::string& command) const {
    const char* become = ::geteuid() == 0 ? "setpriv --reuid=postgres --regid=postgres --init-groups" : "";
    return std::system(fmt::format("cd {} && {} {}/{} >/dev/null", folder, become, server.bin_dir, command)
                           .c_str()) == 0;
  }

  void configure(const std::string& lines) const {
    std::ofstream(server.data_dir + "/postgresql.conf", std::ios::app) << lines << '\n';
  }

  [[nodiscard]] Connection session() const {
    return {{server.user, server.password}, {folder, server.port}, deadline};
  }

  // One run, which is cut short as a monitor would.
  Outcome check(healthcheck::Probe& probe, Duration timeout = kPatience) {
    std::optional<Outcome> outcome;
    probe.start([&](const healthcheck::ProbeResult& result) { outcome = result.outcome; });
    const Instant end = now() + timeout;
    EXPECT_TRUE(run_until([&] { return outcome || now() >= end; }));
    if (!outcome) probe.cancel();
    return outcome.value_or(Outcome::not_responding);
  }

  postgresql::Settings server{.data_dir = folder + "/data",
                              .bin_dir = postgresql::debian_bin_dir(folder + "/data"),
                              .port = 5432,
                              .password = "first"};
  Deadline deadline = Deadline().at_most(4 * kPatience);
  Service* service = nullptr;
};

TEST_F(PostgresqlStandby, ALookTellsWhatIsAppliedWhoIsAttachedAndWhichInstallationItIs) {
  const Observation standby = observe(*service);
  EXPECT_EQ(standby.applied, standby.position.value().offset);
  EXPECT_EQ(standby.replicas, std::nullopt);
  const test::Socket nobody = test::Socket::bound();
  perform(*service, TaskKind::follow, nobody.address());
  EXPECT_TRUE(run_until([&] { return !observe(*service).link_error.empty(); }));

  ASSERT_TRUE(perform(*service, TaskKind::promote).ok);
  const Observation primary = observe(*service);
  EXPECT_EQ(primary.replicas, 0);
  EXPECT_EQ(primary.link_error, "");

  ASSERT_TRUE(perform(*service, TaskKind::demote).ok);
  EXPECT_EQ(observe(*service).fingerprint, standby.fingerprint);
  server.data_dir += "/";
  settings.preset = server;
  EXPECT_EQ(observe(attach(settings)).fingerprint, standby.fingerprint);
  ++server.port;
  settings.preset = server;
  EXPECT_NE(observe(attach(settings)).fingerprint, standby.fingerprint);
}

TEST_F(PostgresqlStandby, AWrongPasswordIsARefusalUntilAReloadBringsTheRightOne) {
  const DataDirectory data(server.data_dir);
  data.configure(
      {{"primary_conninfo",
        to_conninfo({{"host", folder + "/it's"}, {"port", "1"}, {"application_name", slot_name("a")}})}});
  std::filesystem::permissions(data.path / "postgresql.auto.conf", std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  ServiceSettings mistaken = settings;
  mistaken.preset->as<postgresql::Settings>().password = "wrong";
  mistaken.preset->as<postgresql::Settings>().user = "nobody";
  Service& second = attach(mistaken);

  EXPECT_EQ(check(*make_preset_probe(io, *mistaken.preset)), Outcome::refused);
  EXPECT_EQ(observe(second).strain, Strain::refusing);
  EXPECT_EQ(observe(second).position, observe(*service).position) << "its files tell as much";

  second.reload(settings);

  EXPECT_EQ(observe(second).strain, Strain::none);
  Parameters upstream = from_conninfo(data.setting("primary_conninfo"));
  EXPECT_EQ(DataDirectory("/").read(upstream["passfile"]), "*:*:*:*:first\n");
  EXPECT_FALSE(upstream["passfile"].starts_with(server.data_dir));
  EXPECT_EQ(upstream["user"], "postgres");
  EXPECT_EQ(upstream["host"], folder + "/it's");

  Service& locked_out = attach(mistaken);
  EXPECT_TRUE(perform(locked_out, TaskKind::promote).ok) << "a promotion needs no login";
  EXPECT_EQ(observe(locked_out).role, ServiceRole::active);
}

TEST_F(PostgresqlStandby, AScanEndsWhereAReplayWould) {
  constexpr std::int64_t kSegment = 1 << 20;
  ASSERT_TRUE(perform(*service, TaskKind::promote).ok);
  Connection client = session();
  const auto write_wal = [&](const std::string& call) {
    const std::int64_t end = parse_lsn(client.value(deadline, "SELECT " + call));
    client.query(deadline, "CHECKPOINT");  // Which flushes it.
    return end;
  };
  const auto message = [&](int bytes) {
    return write_wal(fmt::format("pg_logical_emit_message(false, 'test', repeat('x', {}))", bytes));
  };
  client.query(deadline, "SELECT pg_create_physical_replication_slot('keep', true)");
  const std::int64_t start = message(10);
  const std::int64_t switched = write_wal("pg_switch_wal()");
  const std::int64_t before_long = message(100);
  const std::int64_t after_long = message(5 * kSegment / 2);
  ASSERT_TRUE(perform(*service, TaskKind::drain).ok);
  const DataDirectory data(server.data_dir);
  stop_server(data, SIGINT, deadline);
  const auto end_up_to = [&](std::int64_t limit) {
    WalScan scan(data, ancestry_of(data, data.control().timeline), kSegment, start);
    EXPECT_TRUE(scan.advance(kNever, limit));
    return scan.end();
  };

  EXPECT_EQ(end_up_to(switched), (switched / kSegment + 1) * kSegment);
  EXPECT_EQ(end_up_to(after_long), after_long);
  const std::int64_t long_begins = end_up_to(after_long - 8);
  EXPECT_TRUE(long_begins >= before_long && long_begins < before_long + 1000)
      << "part of a record is nothing";
  const std::int64_t last = end_up_to(WalScan::kUnbounded);
  EXPECT_TRUE(last > data.control().checkpoint && last < data.control().checkpoint + 200);
  EXPECT_EQ(observe(*service).position.value().offset, last);

  const std::int64_t inside = after_long - kSegment - after_long % 8192 + 100;
  std::fstream(data.path / "pg_wal" /
               ancestry_of(data, data.control().timeline).segment_name(inside, kSegment))
      .seekp(inside % kSegment)
      .put('y');
  EXPECT_EQ(end_up_to(WalScan::kUnbounded), long_begins) << "a damaged record ends the log";
}

TEST_F(PostgresqlStandby, AServerIsOursByItsDirectoryAndNotByALockFile) {
  const DataDirectory copy(folder + "/copy");
  std::filesystem::create_directory(copy.path);
  write("copy/postmaster.pid", read("data/postmaster.pid"));
  EXPECT_FALSE(find_postmaster(copy));

  const DataDirectory data(server.data_dir);
  const Postmaster postmaster = find_postmaster(data).value();
  postmaster.signal(SIGSTOP);
  std::filesystem::remove_all(data.path);
  stop_server(data, SIGKILL, deadline);
  EXPECT_TRUE(wait_until([&] { return has_exited(postmaster.pidfd); })) << "its directory was deleted";
}

TEST_F(PostgresqlStandby, AFullServerAndAMissingHbaLineAreRefusals) {
  const auto probe = make_preset_probe(io, server);
  std::vector<Connection> clients;
  EXPECT_THROW(for (;;) clients.push_back(session()), LoginRefused);
  EXPECT_EQ(check(*probe), Outcome::refused);
  clients.clear();
  EXPECT_TRUE(run_until([&] { return check(*probe) == Outcome::passed; }));

  write("data/pg_hba.conf", "local all nobody trust\n");
  find_postmaster(DataDirectory(server.data_dir)).value().signal(SIGHUP);
  EXPECT_TRUE(run_until([&] { return check(*probe) == Outcome::refused; }));
}

TEST_F(PostgresqlStandby, ALoginBehindALockIsBusyAndAFrozenPostmasterIsNot) {
  ASSERT_TRUE(perform(*service, TaskKind::promote).ok);
  const auto probe = make_preset_probe(io, server);
  Connection locker = session();
  locker.query(deadline, "BEGIN");
  locker.query(deadline, "LOCK pg_authid");

  // More runs than the server has slots.
  for (int run = 0; run < 5; ++run)
    EXPECT_TRUE(run_until([&] { return check(*probe, 300ms) == Outcome::busy; }));

  const Postmaster postmaster = find_postmaster(DataDirectory(server.data_dir)).value();
  postmaster.signal(SIGSTOP);
  EXPECT_EQ(check(*probe, 300ms), Outcome::not_responding);
  postmaster.signal(SIGCONT);
  locker.query(deadline, "COMMIT");
  EXPECT_TRUE(run_until([&] { return check(*probe) == Outcome::passed; }));
}

TEST_F(PostgresqlStandby, APromotionThatHasWalToReplayTellsOfItsProgress) {
  ASSERT_TRUE(perform(*service, TaskKind::promote).ok);
  ASSERT_TRUE(perform(*service, TaskKind::drain).ok);
  stop_server(DataDirectory(server.data_dir), SIGINT, deadline);
  // An earlier state of the server, and an archive with all that came after.
  ASSERT_EQ(std::system(fmt::format("cd {} && cp -a data earlier", folder).c_str()), 0);
  // It goes on with the same timeline, since a promotion follows no other from an archive.
  ASSERT_TRUE(perform(*service, {.kind = TaskKind::promote, .replication = {.generation = 2}}).ok);
  session().query(deadline, "SELECT txid_current()");
  session().query(deadline, "CREATE TABLE public.ballast AS SELECT generate_series(1, 100000)");
  ASSERT_TRUE(perform(*service, TaskKind::demote).ok);
  ASSERT_EQ(std::system(fmt::format("cd {} && mv data later && mv earlier data", folder).c_str()), 0);
  configure(fmt::format("restore_command = 'sleep 0.1; cp {}/later/pg_wal/%f %p 2>/dev/null'", folder));
  configure("recovery_min_apply_delay = 1h");  // Replay waits at the first commit, until the promotion.
  progress = 0;

  const TaskResult promotion = perform(*service, TaskKind::promote);

  ASSERT_TRUE(promotion.ok) << promotion.detail;
  EXPECT_GT(progress, 0);
  EXPECT_EQ(session().value(deadline, "SELECT count(*) FROM public.ballast"), "100000");
}

}  // namespace
}  // namespace tanist::controller::postgresql
