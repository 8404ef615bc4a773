#include "controller/presets/postgresql/source.h"

namespace tanist::controller::postgresql {

Source ask_source(const LocalDatabase& db, const std::string& node, const Endpoint& address,
                  const Deadline& deadline) {
  Source source{node, address, Connection(remote_login(db.logins()), address, deadline)};
  const Row row = source.connection.row(deadline, R"(
    SELECT system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8),
           (SELECT min(substr(name, 9) COLLATE "C") FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'),
           pg_size_bytes(current_setting('wal_segment_size'))
    FROM pg_control_system())");
  source.system = to_number(row.at(0));
  source.timeline = parse_hex(row.at(1));
  source.oldest_segment = row.at(2);
  source.segment_size = to_number(row.at(3));
  for (const Row& file : source.connection.query(deadline, R"(
    SELECT name, pg_read_file('pg_wal/' || name) FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{8}\.history$')")) {
    source.histories[parse_hex(file.at(0))] = file.at(1);
  }
  return source;
}

}  // namespace tanist::controller::postgresql
