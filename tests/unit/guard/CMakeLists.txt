tanist_test(guard
  SOURCES guard_link_test.cpp guard_logic_test.cpp guard_supervisor_test.cpp kill_policy_test.cpp
          saved_settings_test.cpp watchdog_test.cpp
  USES tanist_guard_process)
