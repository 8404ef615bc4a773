tanist_library(guard
  SOURCES channel.cpp guard_files.cpp guard_link.cpp guard_logic.cpp guard_process.cpp guard_supervisor.cpp
          protocol.cpp saved_settings.cpp service_record.cpp watchdog_device.cpp watchdog_logic.cpp
  USES tanist_services tanist_support)
