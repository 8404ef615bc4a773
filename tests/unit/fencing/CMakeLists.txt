tanist_test(fencing
  SOURCES fencer_runner_test.cpp local_methods_test.cpp remote_methods_test.cpp
  USES tanist_sidecar)
