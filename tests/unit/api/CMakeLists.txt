tanist_test(api SOURCES doctor_test.cpp page_test.cpp status_server_test.cpp USES tanist_api)
