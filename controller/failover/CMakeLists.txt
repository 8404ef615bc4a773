tanist_library(failover
  SOURCES address_probes.cpp candidacy.cpp chronicle.cpp cluster_view.cpp context.cpp data_saver.cpp
          demotion.cpp eligibility.cpp erasure.cpp failover.cpp failover_status.cpp failsafe.cpp
          fence_run.cpp follower.cpp handover.cpp health_policy.cpp local_service.cpp
          maintenance.cpp maintenance_requests.cpp operator_desk.cpp
          pause_desk.cpp peer_desk.cpp positions.cpp prospects.cpp quorum.cpp ranking.cpp reachability.cpp
          reason.cpp records.cpp registration.cpp reign.cpp setting_differences.cpp standby_watch.cpp
          steward.cpp succession.cpp
          takeover.cpp tenure.cpp term_writer.cpp turn.cpp write_hold.cpp
  USES tanist_wire tanist_support absl::strings nlohmann_json::nlohmann_json)
