#include "controller/guard/process/encoding.h"

#include <algorithm>
#include <concepts>
#include <limits>
#include <tuple>
#include <type_traits>

#include "controller/presets/registry.h"
#include "support/bytes.h"

namespace tanist::controller {
namespace {

// In place of the version of a stored form. A message has the fields of every version.
constexpr int kNotStored = std::numeric_limits<int>::max();

// Structured bindings name every field, so a field that is added and not sent fails to compile.
#define TANIST_GUARD_FIELDS(Type, ...)                                                           \
  template <typename T>                                                                          \
    requires std::same_as<std::remove_const_t<T>, Type> /* NOLINT(bugprone-macro-parentheses) */ \
  auto fields_of(T& value) {                                                                     \
    auto& [__VA_ARGS__] = value;                                                                 \
    return std::tie(__VA_ARGS__);                                                                \
  }

TANIST_GUARD_FIELDS(Endpoint, host, port)
TANIST_GUARD_FIELDS(Command, argv, directory)
TANIST_GUARD_FIELDS(config::Hooks, timeout, promote, demote, kill, follow, role, position, notify)
TANIST_GUARD_FIELDS(config::Watchdog, mode, device)
TANIST_GUARD_FIELDS(config::VirtualIp, address, prefix, interface)
TANIST_GUARD_FIELDS(config::UnitResource, unit)
TANIST_GUARD_FIELDS(config::AgentParameter, name, text)
TANIST_GUARD_FIELDS(config::AgentResource, root, provider, type, instance, parameters, line)
TANIST_GUARD_FIELDS(config::CommandResource, start, stop, monitor)
TANIST_GUARD_FIELDS(config::Resource, kind, name, kill, interval, own_timeouts, start_timeout, stop_timeout,
                    monitor_timeout)
TANIST_GUARD_FIELDS(GuardSettings, service, state_dir, look_interval, log_level, watchdog, virtual_ips,
                    log_format, resources, hands_off)
TANIST_GUARD_FIELDS(HandsOff, on)
TANIST_GUARD_FIELDS(Position, lineage, offset, parent, branch, generation)
TANIST_GUARD_FIELDS(Observation, role, instance, position, has_data, upstream, replicating, loading, killable,
                    local, closed, was_primary, activity, strain, strain_cause, fault, fingerprint, denied,
                    never_promote, durable, fsyncs, keys, would_evict, applied, whole, waits_for_readers,
                    replicas, link_error, hazards, needed_replicas, saved, hook_times, hands_off,
                    holds_resources, resource_trouble, resource_restarts, overrun, resumable, ran_as_primary,
                    fed_by_stranger, stranded, confirmed, archived, archiving, setup, notices)
TANIST_GUARD_FIELDS(Notice, code, text)
TANIST_GUARD_FIELDS(ServerSetup, application_name, settings, pending_restart, lowers_limits, raises_limits,
                    delayed, own_standby_names, commits_never_wait, waits_from_start, failover_slots, wal_dir,
                    confirmers)
TANIST_GUARD_FIELDS(SavedData, id, outcome, path, bytes, cause)
TANIST_GUARD_FIELDS(HookTimes, look, demote, slowest)
TANIST_GUARD_FIELDS(Upstream, node, address)
TANIST_GUARD_FIELDS(Arm, epoch, demote_at, kill_at, ends_at, lease)
TANIST_GUARD_FIELDS(WalRetention, node, held, successor)
TANIST_GUARD_FIELDS(ReplicationConfig, active, retentions, synchronous, covered, generation, archive_in_use,
                    archived, failover_slots)
TANIST_GUARD_FIELDS(Cloning, standby, standby_address, wal_dir)
TANIST_GUARD_FIELDS(RunAction, id, action, epoch, upstream, replication, cloning, instance)
TANIST_GUARD_FIELDS(ActionFinished, id, ok, detail, observation)
TANIST_GUARD_FIELDS(Observed, observation)
TANIST_GUARD_FIELDS(LeaseLapsed, epoch)
TANIST_GUARD_FIELDS(Progressed, id)
TANIST_GUARD_FIELDS(Killed, epoch, warrant, cause)
TANIST_GUARD_FIELDS(GrantEnded, epoch)
TANIST_GUARD_FIELDS(Daemons, groups)
TANIST_GUARD_FIELDS(Handoff, process, promotion_in_doubt)
#undef TANIST_GUARD_FIELDS

// The fields that no demotion needs are not stored. They come second.
template <typename T>
  requires std::same_as<std::remove_const_t<T>, ServiceSettings>
auto split_fields_of(T& value) {
  auto& [cluster, node, hooks, preset, handover_timeout, address, state_dir, max_saved_bytes] = value;
  return std::pair(std::tie(cluster, node, hooks, preset, handover_timeout, address, state_dir),
                   std::tie(max_saved_bytes));
}

template <typename T, typename Visit>
void each_field(T& value, int stored, Visit visit) {
  const auto visit_all = [&](auto&... field) { (visit(field), ...); };
  if constexpr (requires { split_fields_of(value); }) {
    const auto [always, unless_stored] = split_fields_of(value);
    std::apply(visit_all, always);
    if (stored == kNotStored) std::apply(visit_all, unless_stored);
  } else {
    std::apply(visit_all, fields_of(value));
  }
}

template <typename Visit>
void each_setting(config::Preset& preset, int stored, Visit visit) {
  auto [settings, unstored, since_4] = find_preset(preset.kind())->settings_of(preset);
  if (stored >= 4) settings.insert(settings.end(), since_4.begin(), since_4.end());
  if (stored == kNotStored) settings.insert(settings.end(), unstored.begin(), unstored.end());
  for (const SettingRefs::Ref& setting : settings) std::visit([&](auto* value) { visit(*value); }, setting);
}

template <typename T>
concept WireNumber = std::is_integral_v<T> || std::is_enum_v<T>;

struct MessageWriter {
  void put(WireNumber auto value) { out.i64(static_cast<std::int64_t>(value)); }
  void put(Duration value) { put(value.count()); }
  void put(Instant value) { put(value.time_since_epoch()); }
  void put(const std::string& value) { out.buffer(value); }
  void put(GuardPing /*empty*/) {}
  void put(KillHeard /*empty*/) {}

  void put(config::Preset preset) {
    put(find_preset(preset.kind()) - presets().data());
    each_setting(preset, stored, [this](const auto& setting) { this->put(setting); });
  }

  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <typename T>
  void put(const std::vector<T>& values) {
    out.i32(static_cast<std::int32_t>(values.size()));
    for (const T& value : values) put(value);
  }

  template <typename... Ts>
  void put(const std::variant<Ts...>& value) {
    put(value.index());
    std::visit([this](const auto& chosen) { this->put(chosen); }, value);
  }

  template <typename T>
    requires std::is_class_v<T>
  void put(const T& value) {
    each_field(value, stored, [this](const auto& field) { this->put(field); });
  }

  ByteWriter out;
  int stored;
};

struct MessageReader {
  template <WireNumber T>
  void get(T& value) {
    value = static_cast<T>(in.i64());
  }
  void get(Duration& value) { value = Duration(in.i64()); }
  void get(Instant& value) { value = Instant(Duration(in.i64())); }
  void get(std::string& value) { value = in.buffer(); }
  void get(GuardPing& /*empty*/) {}
  void get(KillHeard& /*empty*/) {}

  void get(std::optional<config::Preset>& preset) {
    if (in.i64() == 0) return;
    const auto index = static_cast<std::size_t>(in.i64());
    if (index >= presets().size()) return in.fail();
    preset = presets()[index].defaults;
    each_setting(*preset, stored, [this](auto& setting) { this->get(setting); });
  }

  void get(GuardSettings& value) {
    if (stored >= 4) return each_field(value, stored, [this](auto& field) { this->get(field); });
    std::optional<config::VirtualIp> ip;
    std::apply([this](auto&... field) { (this->get(field), ...); },
               std::tie(value.service, value.state_dir, value.look_interval, value.log_level, value.watchdog,
                        ip, value.log_format));
    if (ip) value.virtual_ips = {*ip};
  }

  template <typename T>
  void get(std::optional<T>& value) {
    if (in.i64() != 0) get(value.emplace());
  }

  template <typename T>
  void get(std::vector<T>& values) {
    values.resize(in.count(sizeof(std::int32_t)));
    for (T& value : values) get(value);
  }

  template <typename... Ts>
  void get(std::variant<Ts...>& value) {
    std::int64_t index = in.i64();
    if (index < 0 || index >= static_cast<std::int64_t>(sizeof...(Ts))) in.fail();
    ((index-- == 0 ? get(value.template emplace<Ts>()) : void()), ...);
  }

  template <typename T>
    requires std::is_class_v<T>
  void get(T& value) {
    each_field(value, stored, [this](auto& field) { this->get(field); });
  }

  ByteReader in;
  int stored;
};

template <typename Message>
std::string encode_message(const Message& message, int stored = kNotStored) {
  std::string bytes;
  MessageWriter{ByteWriter(bytes), stored}.put(message);
  return bytes;
}

template <typename Message>
std::optional<Message> decode_message(std::string_view bytes, int stored = kNotStored) {
  MessageReader reader{ByteReader(bytes), stored};
  Message message;
  reader.get(message);
  if (!reader.in.ok() || !reader.in.rest().empty()) return std::nullopt;
  return message;
}

}  // namespace

std::string encode(const ToGuard& message) { return encode_message(message); }
std::string encode(const FromGuard& message) { return encode_message(message); }
std::optional<ToGuard> decode_to_guard(std::string_view bytes) { return decode_message<ToGuard>(bytes); }
std::optional<FromGuard> decode_from_guard(std::string_view bytes) {
  return decode_message<FromGuard>(bytes);
}

std::string encode_stored(const GuardSettings& settings) {
  return encode_message(ToGuard(settings), kStoredVersion);
}

std::optional<GuardSettings> decode_stored(std::string_view bytes, int version) {
  const std::optional<ToGuard> message = decode_message<ToGuard>(bytes, version);
  if (!message || !std::holds_alternative<GuardSettings>(*message)) return std::nullopt;
  return std::get<GuardSettings>(*message);
}

}  // namespace tanist::controller
