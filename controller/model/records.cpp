#include "controller/model/records.h"

#include <array>
#include <stdexcept>
#include <type_traits>

#include <nlohmann/json.hpp>

namespace tanist::controller {
namespace {

using Json = nlohmann::json;

constexpr Duration kLongestStoredDuration = 24h * 365;
constexpr std::int64_t kLargestEpoch = std::int64_t{1} << 62;

constexpr std::array<std::string_view, 4> kServiceRoleWords = {"unknown", "active", "standby", "stopped"};
constexpr std::array<std::string_view, 4> kAddressStateWords = {"proved", "other_server", "open",
                                                                "unreachable"};
constexpr std::array<std::string_view, 3> kManagementWords = {"managed", "left", "adopting"};

// Each record lists its fields once, and both directions walk that list.
template <typename Visit>
void fields(Identity& record, Visit& visit) {
  visit("node", record.node);
  visit("address", record.address);
  visit("status", record.status);
  visit("home", record.installation_id);
  visit("process", record.process);
}

template <typename Visit>
void fields(Position& record, Visit& visit) {
  visit("lineage", record.lineage);
  visit("offset", record.offset);
  visit("parent", record.parent);
  visit("branch", record.branch);
  visit("generation", record.generation);
}

template <typename Visit>
void fields(SyncStandbySet& record, Visit& visit) {
  visit("primary", record.primary);
  visit("generation", record.generation);
  visit("standbys", record.standbys);
  visit("covered", record.covered);
  visit("floor", record.floor);
  visit("primary_run", record.primary_run);
  visit("standby_runs", record.standby_runs);
}

template <typename Visit>
void fields(LockRecord& record, Visit& visit) {
  fields(record.holder, visit);
  visit("lease_ms", record.lease);
}

template <typename Visit>
void fields(Breadcrumb& record, Visit& visit) {
  fields(record.holder, visit);
  visit("epoch", record.epoch);
  visit("lease_ms", record.lease);
  visit("overrun_ms", record.overrun);
  visit("stuck", record.stuck);
  visit("restored", record.restored);
  visit("backers", record.backers);
  visit("instance", record.instance);
  visit("fingerprint", record.fingerprint);
}

template <typename Visit>
void fields(Poll& record, Visit& visit) {
  visit("id", record.id);
  visit("target", record.target);
}

template <typename Visit>
void fields(TimedPhase& record, Visit& visit) {
  visit("name", record.name);
  visit("ms", record.spent);
}

template <typename Visit>
void fields(HistoryEntry& record, Visit& visit) {
  visit("id", record.id);
  visit("kind", record.kind);
  visit("at", record.at);
  visit("epoch", record.epoch);
  visit("from", record.from);
  visit("to", record.to);
  visit("cause", record.cause);
  visit("fencer", record.fencer);
  visit("evidence", record.evidence);
  visit("left_behind", record.left_behind);
  visit("phases", record.phases);
  visit("code", record.code);
  visit("at_least", record.at_least);
  visit("saved_path", record.saved_path);
  visit("saved_bytes", record.saved_bytes);
}

template <typename Visit>
void fields(HistoryRecord& record, Visit& visit) {
  visit("entries", record.entries);
}

template <typename Visit>
void fields(PauseRecord& record, Visit& visit) {
  visit("by", record.by);
  visit("at", record.at);
}

template <typename Visit>
void fields(Ancestor& record, Visit& visit) {
  visit("lineage", record.lineage);
  visit("end", record.end);
}

template <typename Visit>
void fields(NodeNote& record, Visit& visit) {
  visit("node", record.node);
  visit("address", record.address);
  visit("fingerprint", record.fingerprint);
  visit("demoted_instance", record.demoted_instance);
  visit("lagging", record.lagging);
  visit("durable", record.durable);
  visit("held", record.held);
  visit("keys", record.keys);
  visit("ceiling", record.ceiling);
}

template <typename Visit>
void fields(AddressReport& record, Visit& visit) {
  visit("node", record.node);
  visit("run", record.run);
  visit("state", record.state);
  visit("detail", record.detail);
}

template <typename Visit>
void fields(ClusterState& record, Visit& visit) {
  visit("cluster_id", record.cluster_id);
  visit("tenure", record.claim_id);  // The key is part of the stored format.
  visit("last", record.last);
  visit("released", record.released);
  visit("serving", record.serving);
  visit("last_active", record.last_active);
  visit("position", record.position);
  visit("successor", record.successor);
  visit("drained", record.drained);
  visit("planned", record.planned);
  visit("roster", record.known_nodes);
  visit("poll", record.poll);
  visit("change", record.change);
  visit("generation", record.generation);
  visit("quorum", record.sync_standbys);
  visit("closed", record.closed);
  visit("ancestors", record.ancestors);
  visit("notes", record.notes);
  visit("archived", record.archived);
  visit("management", record.management);
}

template <typename Visit>
void fields(Directives& record, Visit& visit) {
  visit("number", record.number);
  visit("drained", record.drained);
  visit("forgotten", record.forgotten);
  visit("leave", record.leave);
}

template <typename Visit>
void fields(PersistedState& record, Visit& visit) {
  visit("cluster_id", record.cluster_id);
  visit("last", record.last);
  visit("position", record.position);
  visit("roster", record.known_nodes);
  visit("fingerprint", record.fingerprint);
  visit("left", record.left);
  visit("generation", record.generation);
  visit("stray_lineages", record.stray_lineages);
}

template <typename Visit>
void fields(StateFile& record, Visit& visit) {
  visit("home", record.installation_id);
  visit("memory", record.persisted);
}

template <typename Visit>
void fields(ServerSetup& record, Visit& visit) {
  visit("application_name", record.application_name);
  visit("settings", record.settings);
  visit("pending_restart", record.pending_restart);
  visit("lowers_limits", record.lowers_limits);
  visit("raises_limits", record.raises_limits);
  visit("delayed", record.delayed);
  visit("own_standby_names", record.own_standby_names);
  visit("commits_never_wait", record.commits_never_wait);
  visit("waits_from_start", record.waits_from_start);
  visit("failover_slots", record.failover_slots);
  visit("wal_dir", record.wal_dir);
  visit("confirmers", record.confirmers);
}

template <typename Visit>
void fields(MaintenanceRecord& record, Visit& visit) {
  visit("id", record.id);
  visit("node", record.node);
  visit("reinit", record.reinit);
  visit("before_primary", record.before_primary);
  visit("by", record.by);
  visit("taken_by", record.taken_by);
  visit("done", record.done);
  visit("outcome", record.outcome);
}

template <typename Visit>
void fields(NodeRecord& record, Visit& visit) {
  fields(record.identity, visit);
  visit("lease_ms", record.lease);
  visit("priority", record.priority);
  visit("role", record.role);
  visit("health", record.health);
  visit("willing", record.can_promote);
  visit("following", record.following);
  visit("paused", record.paused);
  visit("service", record.service);
  visit("may_take_writes", record.may_take_writes);
  visit("demoted", record.demoted);
  visit("stuck", record.stuck);
  visit("tells_position", record.tells_position);
  visit("position", record.position);
  visit("has_data", record.has_data);
  visit("replicating", record.replicating);
  visit("has_upstream", record.has_upstream);
  visit("upstream", record.upstream);
  visit("was_primary", record.was_primary);
  visit("answered", record.answered);
  visit("memory", record.persisted);
  visit("obstacle", record.obstacle);
  visit("rate_limited", record.rate_limited);
  visit("apart", record.apart);
  visit("hazardous", record.hazardous);
  visit("durable", record.durable);
  visit("fsyncs", record.fsyncs);
  visit("keys", record.keys);
  visit("local", record.local);
  visit("instance", record.instance);
  visit("fingerprint", record.fingerprint);
  visit("look_ms", record.look_time);
  visit("reports", record.reports);
  visit("applied", record.applied);
  visit("resumable", record.resumable);
  visit("archived", record.archived);
  visit("archiving", record.archiving);
  visit("setup", record.setup);
  visit("gateway", record.gateway);
  visit("sentinel", record.sentinel);
  visit("directives", record.directives);
  visit("hands_off", record.hands_off);
}

template <typename Visit>
void fields(HandoverRecord& record, Visit& visit) {
  visit("id", record.id);
  visit("epoch", record.epoch);
  visit("to", record.to);
  visit("allow_data_loss", record.allow_data_loss);
  visit("refusal", record.refusal);
}

template <typename Visit>
void fields(VouchRecord& record, Visit& visit) {
  visit("node", record.node);
  visit("epoch", record.epoch);
  visit("by", record.by);
  visit("at", record.at);
}

struct FieldWriter {
  Json object = Json::object();

  template <typename T>
  void operator()(const char* key, T& value) {
    object[key] = to_json(value);
  }

  template <typename T>
  void operator()(const char* key, std::optional<T>& value) {
    if (value) (*this)(key, *value);
  }

  static Json to_json(Endpoint& value) { return value.port == 0 ? Json() : Json(to_text(value)); }
  static Json to_json(Duration& value) { return to_millis(value); }
  static Json to_json(healthcheck::State& value) { return healthcheck::to_text(value); }
  static Json to_json(Role& value) { return role_word(value); }
  static Json to_json(Management& value) { return kManagementWords.at(static_cast<std::size_t>(value)); }
  static Json to_json(AddressState& value) { return kAddressStateWords.at(static_cast<std::size_t>(value)); }
  static Json to_json(ServiceRole& value) { return kServiceRoleWords.at(static_cast<std::size_t>(value)); }

  template <typename T>
  static Json to_json(std::vector<T>& values) {
    Json array = Json::array();
    for (T& value : values) array.push_back(to_json(value));
    return array;
  }

  template <typename T>
  static Json to_json(T& value) {
    FieldWriter inner;
    if constexpr (requires { fields(value, inner); }) {
      fields(value, inner);
      return std::move(inner.object);
    } else {
      return value;
    }
  }
};

// Throws on a value of the wrong type. A missing key keeps its default.
struct FieldReader {
  const Json& object;

  template <typename T>
  void operator()(const char* key, T& value) {
    const auto found = object.find(key);
    if (found != object.end() && !found->is_null()) from_json(*found, value);
  }

  static std::int64_t bounded(const Json& json, std::int64_t limit) {
    if (!json.is_number_integer() || json < 0 || json > limit) throw std::out_of_range("number");
    return json.get<std::int64_t>();
  }

  static void from_json(const Json& json, Duration& value) {
    value = std::chrono::milliseconds(bounded(json, to_millis(kLongestStoredDuration)));
  }

  static void from_json(const Json& json, Epoch& value) { value = Epoch{bounded(json, kLargestEpoch)}; }

  static void from_json(const Json& json, Endpoint& value) {
    const std::optional<Endpoint> endpoint = parse_endpoint(json.get<std::string>());
    if (!endpoint) throw std::invalid_argument("address");
    value = *endpoint;
  }

  static void from_json(const Json& json, healthcheck::State& value) {
    value = healthcheck::state_named(json.get<std::string>());
  }

  static void from_json(const Json& json, Role& value) { value = role_named(json.get<std::string>()); }

  static void from_json(const Json& json, ServiceRole& value) {
    value = named(json, kServiceRoleWords, ServiceRole::unknown);
  }

  static void from_json(const Json& json, Management& value) {
    value = named(json, kManagementWords, Management::left);
  }

  static void from_json(const Json& json, AddressState& value) {
    value = named(json, kAddressStateWords, AddressState::open);
  }

  template <typename Enum>
  static Enum named(const Json& json, const auto& words, Enum otherwise) {
    const auto found = std::ranges::find_if(words, [&](std::string_view word) { return json == word; });
    return found != words.end() ? static_cast<Enum>(found - words.begin()) : otherwise;
  }

  template <typename T>
  static void from_json(const Json& json, std::optional<T>& value) {
    from_json(json, value.emplace());
  }

  template <typename T>
  static void from_json(const Json& json, std::vector<T>& values) {
    if (!json.is_array()) throw std::invalid_argument("array");
    for (const Json& item : json) from_json(item, values.emplace_back());
  }

  template <typename T>
  static void from_json(const Json& json, T& value) {
    FieldReader inner{json};
    if constexpr (requires { fields(value, inner); }) {
      if (!json.is_object()) throw std::invalid_argument("object");
      fields(value, inner);
    } else {
      if (json.is_number_float()) throw std::invalid_argument("fraction");
      json.get_to(value);
    }
  }
};

}  // namespace

template <typename Record>
std::string encode(const Record& record) {
  Record copy = record;
  Json json = FieldWriter::to_json(copy);
  json["format"] = kRecordFormat;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename Record>
std::optional<Record> decode(std::string_view text) {
  if (text.size() > kLargestRecord) return std::nullopt;
  try {
    const Json json = Json::parse(text);
    Record record;
    FieldReader::from_json(json, record);
    if (json.contains("format") && json["format"] != kRecordFormat) return std::nullopt;
    if constexpr (requires { record.holder; }) {
      if (record.holder.node.empty()) return std::nullopt;
    }
    return record;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

#define TANIST_STORED_RECORD(Record)          \
  template std::string encode(const Record&); \
  template std::optional<Record> decode(std::string_view)  // NOLINT(bugprone-macro-parentheses)

TANIST_STORED_RECORD(LockRecord);
TANIST_STORED_RECORD(Breadcrumb);
TANIST_STORED_RECORD(ClusterState);
TANIST_STORED_RECORD(StateFile);
TANIST_STORED_RECORD(NodeRecord);
TANIST_STORED_RECORD(HandoverRecord);
TANIST_STORED_RECORD(VouchRecord);
TANIST_STORED_RECORD(PauseRecord);
TANIST_STORED_RECORD(MaintenanceRecord);
TANIST_STORED_RECORD(Directives);
TANIST_STORED_RECORD(HistoryRecord);

}  // namespace tanist::controller
