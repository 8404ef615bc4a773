#include "controller/presets/postgresql/rewind.h"

#include <map>

#include <absl/strings/match.h>

#include "controller/presets/postgresql/activity.h"
#include "controller/presets/postgresql/own_files.h"
#include "controller/presets/postgresql/programs.h"
#include "controller/presets/postgresql/salvage.h"
#include "controller/presets/postgresql/start.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

// Ask before finish_recovery, which runs with wal_log_hints and so hides from pg_rewind that they were off.
bool logged_its_hints(const LocalDatabase& db, const Deadline& deadline) {
  const std::map<std::string, std::string> printed = control_data(db, deadline);
  return printed.at("wal_log_hints setting") == "on" || printed.at("Data page checksum version") != "0";
}

void run_pg_rewind(LocalDatabase& db, Source& source, Activity& activity, const Deadline& deadline) {
  bool wrote = false;
  Invocation rewinding = program(
      db, "pg_rewind",
      {"--target-pgdata", db.settings.data_dir, "--no-ensure-shutdown", "--progress", "--source-server"});
  rewinding.command.argv.push_back(connect_by(rewinding, remote_login(db.logins()), source.address));
  rewinding.on_line = [&](const std::string& line) {
    wrote |= absl::StrContains(line, "need to copy");
    activity.hear(line);
  };
  db.journal.note(Journal::Stage::writing);
  try {
    run(db, rewinding, deadline);
  } catch (const ProgramFailure& failure) {
    if (!wrote) db.journal.note(Journal::Stage::prepared);
    source.connection.query(
        deadline, "SELECT");  // If the source has gone, that may be the cause, and our data may be sound.
    throw BeyondRepair(failure.what());
  }
  if (!wrote) throw BeyondRepair("pg_rewind cannot tell its timeline from the active's");
}

}  // namespace

void rewind(LocalDatabase& db, Source& source, const Deadline& deadline) {
  if (db.journal.stage() == Journal::Stage::writing) throw BeyondRepair("its rewind was interrupted");
  if (!logged_its_hints(db, deadline)) {
    throw BeyondRepair("it has writes that the active lacks, made with neither wal_log_hints nor checksums");
  }
  Activity activity(db, "is being rewound to follow " + source.node);
  // pg_rewind takes each side's timeline from its last checkpoint, which a promotion does not write.
  if (to_number(source.connection.value(deadline, "SELECT timeline_id FROM pg_control_checkpoint()")) !=
      source.timeline) {
    source.connection.query(deadline, "CHECKPOINT");
  }
  if (db.journal.stage() == Journal::Stage::none) save_diverged_wal(db, source.ancestry(), deadline);
  db.journal.note(Journal::Stage::prepared);
  if (db.data.control().state != Control::State::shut_down) finish_recovery(db, deadline);

  const OwnFiles own(db.data);
  try {
    own.clear_the_way();
    run_pg_rewind(db, source, activity, deadline);
  } catch (const std::exception&) {
    own.put_back();
    throw;
  }
  own.put_back();
  db.data.write(kStandbySignal, "");
  db.journal.note(Journal::Stage::none);
  log::info("The data directory is rewound to follow {}.", source.node);
}

}  // namespace tanist::controller::postgresql
