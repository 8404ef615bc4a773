tanist_test(services
  SOURCES hook_service_test.cpp postgresql_test.cpp redis_look_test.cpp redis_save_test.cpp redis_test.cpp
          remote_caller_test.cpp saved_data_test.cpp virtual_ip_test.cpp
  USES tanist_presets)
