tanist_test(state SOURCES state_directory_test.cpp USES tanist_state)
