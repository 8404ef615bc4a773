tanist_library(services
  SOURCES hook_service.cpp local_server.cpp remote_caller.cpp saved_data.cpp service.cpp
          connection_reset.cpp interface_address.cpp server_process.cpp virtual_ip.cpp
          postgresql/archive.cpp postgresql/clone.cpp postgresql/connection.cpp postgresql/data_directory.cpp
          postgresql/headway.cpp postgresql/held_wal.cpp postgresql/layout.cpp postgresql/libpq.cpp
          postgresql/observer.cpp postgresql/own_files.cpp postgresql/patience.cpp postgresql/postmaster.cpp postgresql/preset.cpp
          postgresql/probe.cpp postgresql/programs.cpp postgresql/promotion.cpp postgresql/reading.cpp
          postgresql/rejoin.cpp postgresql/replication.cpp postgresql/review.cpp postgresql/rewind.cpp
          postgresql/roles.cpp postgresql/salvage.cpp postgresql/shutdown.cpp postgresql/site.cpp
          postgresql/slots.cpp postgresql/source.cpp postgresql/start.cpp postgresql/synchronous.cpp
          postgresql/timelines.cpp postgresql/visit.cpp postgresql/wal.cpp postgresql/worker.cpp
          redis/connection.cpp redis/demotion.cpp redis/dump.cpp redis/info.cpp redis/job.cpp
          redis/link_check.cpp redis/observer.cpp redis/preset.cpp redis/probe.cpp redis/rdb_writer.cpp
          redis/reply.cpp redis/review.cpp redis/rights.cpp redis/saver.cpp redis/visit.cpp
  USES tanist_support absl::strings PkgConfig::hiredis ${CMAKE_DL_LIBS})
# libpq is loaded when it is needed.
target_include_directories(tanist_services SYSTEM PRIVATE ${libpq_INCLUDE_DIRS})
