#include "controller/sidecar/sidecar.h"

#include <algorithm>
#include <map>
#include <utility>

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>

#include "controller/api/status_server.h"
#include "controller/failover/failover.h"
#include "controller/fencing/fencer_checks.h"
#include "controller/fencing/fencer_runner.h"
#include "controller/guard/process/guard_link.h"
#include "controller/model/environment.h"
#include "controller/presets/remote_caller.h"
#include "controller/services/service.h"
#include "controller/sidecar/login.h"
#include "controller/sidecar/notifications.h"
#include "controller/sidecar/pledge_caller.h"
#include "coordination/client/client.h"
#include "healthcheck/monitor.h"
#include "support/alarm.h"
#include "support/log.h"
#include "support/mailbox.h"
#include "support/secrets.h"
#include "systemd/notify.h"

namespace tanist::controller {
namespace {

Identity identity_of(const config::Settings& settings, const StateDirectory& state) {
  return {settings.node.name, settings.node.address, settings.status.advertised, state.installation_id(),
          to_hex(random_bytes(8))};
}

client::Options client_options(const config::Coordination& coordination,
                               const std::optional<Endpoint>& own_member) {
  client::Options options{
      .hosts = coordination.connect,
      .preferred = own_member,
      .chroot = coordination.chroot,
      .session_timeout = coordination.session_timeout,
      .silence_limit = Lease::kSilenceLimit,
      .renew_expired_session = true,
      .on_tls_failure = [](const std::string& problem) { log::warn("Cannot use {}.", problem); }};
  if (!coordination.ensemble) return options;
  for (const server::MemberAddress& member : coordination.ensemble->members) {
    if (member.id != coordination.ensemble->id && member.client.port != 0)
      options.hosts.push_back(member.client);
  }
  return options;
}

// A preset's own check stands in for configured ones.
std::vector<std::shared_ptr<healthcheck::Probe>> preset_probes(asio::io_context& loop,
                                                               const config::Settings& settings) {
  if (!settings.preset || !settings.health.checks.empty()) return {};
  return {make_preset_probe(loop, *settings.preset)};
}

healthcheck::Variables check_variables(const config::Settings& settings, Epoch epoch) {
  return node_environment(settings.cluster, settings.node.name, epoch);
}

std::vector<FenceTarget> other_nodes(const Status& status) {
  std::vector<FenceTarget> others;
  for (const NodeStatus& node : status.nodes) {
    if (node.node != status.self.node) others.push_back({node.node, node.address, node.status});
  }
  return others;
}

}  // namespace

class Sidecar::Driver {
 public:
  Driver(asio::io_context& loop, const config::Settings& settings, StateDirectory& state, Wiring wiring)
      : loop_(loop),
        settings_(std::make_shared<config::Settings>(settings)),
        state_(state),
        wiring_(std::move(wiring)),
        failover_(settings_, identity_of(settings, state), state.persisted()),
        http_(loop, settings, http_handlers(), wiring_.member_statistics),
        guard_(loop, settings, [this](const GuardReport& report) { on_guard_report(report); }),
        monitor_(loop, settings.health, preset_probes(loop, settings), check_variables(settings, epoch_),
                 [this](healthcheck::State health, const std::string& why) { on_health(health, why); }),
        fencers_(loop, settings, [this](FencerFinished finished) { feed(std::move(finished)); }),
        fencer_checks_(
            loop, settings,
            [this](std::vector<FencerReadiness> found) { http_.publish_fencers(std::move(found)); }),
        pledge_caller_(loop, settings, [this](const PledgeAnswered& answered) { feed(answered); }),
        remote_caller_(loop, settings, [this](const ServiceAnswered& answered) { feed(answered); }),
        client_(loop, with_login(client_options(settings.coordination, wiring_.own_member), settings),
                {.on_status = [this](const client::SessionStatus& status) { on_session(status); },
                 .on_watch = [this](const wire::WatchEvent& event) { feed(event); }}) {
    log::info("Node {} of cluster {} is starting, with its status at http{}://{}/status.", settings.node.name,
              settings.cluster, settings.status.tls.for_calls() ? "s" : "",
              to_text(settings.status.advertised));
    feed(Tick{});
    notifier_.ready();
    feed_watchdog();
  }

  ~Driver() { blocking_work_.join(); }

  void stop() {
    notifier_.stopping();
    feed(StopAsked{});
  }

  void reload() {
    notifier_.reloading();
    asio::post(blocking_work_, [this, send = mailbox_.sender()] {
      send([this, fresh = wiring_.read_settings()] {
        if (fresh) adopt(*fresh);
        notifier_.ready();
      });
    });
  }

 private:
  // No part calls back from inside a call to it, so steps never nest.
  void feed(const Event& event) {
    Decision decision = failover_.step(Clock::now(), event, std::time(nullptr));
    // Before the effects, so that no route still says "active" once a demotion has begun.
    publish(failover_.status());
    for (Effect& effect : decision.effects)
      std::visit([this](auto& what) { perform(std::move(what)); }, effect);
    if (decision.wake_at >= tick_at_) return;
    tick_at_ = decision.wake_at;
    tick_.at(tick_at_, [this] {
      tick_at_ = kNever;
      feed(Tick{});
    });
  }

  void publish(Status status) {
    if (std::exchange(epoch_, status.epoch) != status.epoch)
      monitor_.set_variables(check_variables(*settings_, epoch_));
    notifications_.observe(status);
    notifier_.status(fmt::format("{}: {}", role_word(status.self.role), status.reason));
    // Another node's fencing counts too, since it may need the same device.
    fencer_checks_.hold(fencers_.busy() ||
                        std::ranges::count(status.nodes, Role::fencing, &NodeStatus::role) > 0);
    if (status.connected) fencer_checks_.set_targets(other_nodes(status), epoch_);
    http_.publish(std::move(status), granted_timeout_, failover_.forecast());
  }

  void perform(AskEnsemble ask) {
    client_.submit(std::move(ask.request),
                   [this, id = ask.id](wire::Reply reply) { feed(EnsembleReplied{id, std::move(reply)}); });
  }

  void perform(const Arm& grant) { guard_.send(grant); }
  void perform(const RunAction& action) { guard_.send(action); }
  void perform(const CallService& call) { remote_caller_.call(call); }
  void perform(const RunFencer& run) {
    fencer_checks_.hold(true);
    fencers_.handle(run);
  }
  void perform(const CancelFencer& cancel) { fencers_.handle(cancel); }

  static void perform(const Announce& news) {
    log::write(is_trouble(news.reason.why) ? log::Level::warn : log::Level::info,
               fmt::format("{} [{}]", sentence(news.reason), code_of(news.reason.why)));
  }

  void perform(const Remember& remember) { state_.remember(remember.persisted); }

  void perform(const AnswerPeer& answer) {
    peers_.extract(answer.id).mapped()(answer.verdict, answer.detail);
  }
  void perform(const AnswerOperator& answer) { operators_.extract(answer.id).mapped()(answer.outcome); }
  void perform(const AskPledge& ask) { pledge_caller_.ask(ask); }
  void perform(const AnswerPledge& answer) { pledges_.extract(answer.id).mapped()(answer.answer); }

  void perform(const Exit& exit) {
    client_.close([this, clean = exit.clean] {
      // Otherwise the guard has work to do as soon as we are gone.
      clean ? notifications_.finish([this] { wiring_.on_exit(true); }) : wiring_.on_exit(false);
    });
  }

  StatusServer::Handlers http_handlers() {
    return {.on_operator =
                [this](OperatorRequest request, StatusServer::SendOperatorReply reply) {
                  operators_.emplace(++last_question_, std::move(reply));
                  feed(OperatorAsked{last_question_, std::move(request)});
                },
            .on_fence =
                [this](StatusServer::FenceReply reply) {
                  peers_.emplace(++last_question_, std::move(reply));
                  feed(PeerAsked{last_question_});
                },
            .on_pledge =
                [this](PledgeRequest request, StatusServer::PledgeReply reply) {
                  pledges_.emplace(++last_question_, std::move(reply));
                  feed(PledgeAsked{last_question_, std::move(request)});
                }};
  }

  void on_session(const client::SessionStatus& status) {
    granted_timeout_ = std::max(granted_timeout_, status.timeout);
    if (status.auth_failed)
      log::error(
          "The ensemble refuses digest logins, so this node takes no part: remove coordination.auth, and "
          "restart.");
    feed(status);
    if (status.state == client::SessionState::connected && settings_->coordination.auth) warn_if_open();
  }

  // Closing it ourselves would lock out the nodes that have yet to restart with the login.
  void warn_if_open() {
    const std::string scope = Paths(settings_->cluster).scope;
    client_.submit(wire::GetAcl{scope}, [scope](const wire::Reply& reply) {
      if (std::ranges::count(reply.acl, wire::Acl{}) == 0) return;
      log::warn(
          "Anyone may still change {0}. Once every node has coordination.auth, log in with `addauth digest "
          "USER:PASSWORD` in `tanist shell`, and run `setAcl -R {0} auth::cdrwa,world:anyone:r`.",
          scope);
    });
  }

  void on_guard_report(const GuardReport& report) {
    const auto* observed = std::get_if<Observed>(&report);
    if (observed != nullptr && observed->observation.role == ServiceRole::stopped && settings_->preset) {
      monitor_.report_dead("it is not running");
    }
    std::visit([this](const auto& event) { feed(event); }, report);
  }

  void on_health(healthcheck::State health, const std::string& why) {
    const bool well = health == healthcheck::State::healthy;
    log::write(well ? log::Level::info : log::Level::warn,
               fmt::format("The service's health is now {}: {}.", healthcheck::to_text(health), why));
    notifications_.explain_health(why);
    feed(HealthChanged{health, why, monitor_.refused()});
  }

  void adopt(const config::Settings& fresh) {
    auto next = std::make_shared<config::Settings>(*settings_);
    next->node.priority = fresh.node.priority;
    next->health = fresh.health;
    next->hooks = fresh.hooks;
    next->fencing = fresh.fencing;
    next->failover = fresh.failover;
    if (next->preset.has_value() != fresh.preset.has_value()) {
      return log::error(
          "Nothing was reloaded, because adding or removing the service section needs a restart.");
    }
    if (next->preset) next->preset->take_logins(*fresh.preset);
    next->status.token = fresh.status.token;
    if (next->coordination.auth != fresh.coordination.auth)
      log::warn("The new coordination.auth takes a restart, and first a change of the znodes' ACLs.");
    settings_ = next;
    pledge_caller_.reconfigure(*next);
    remote_caller_.reconfigure(*next);
    guard_.reload(*next);
    notifications_.reconfigure(next->hooks);
    monitor_.reconfigure(next->health, preset_probes(loop_, *next));
    http_.publish_settings(settings_);
    fencers_.reconfigure(*next);
    fencer_checks_.reconfigure(*next);
    log::info(
        "Reloaded health checks, hooks, fencing, failover limits, priority, the token and the service's "
        "login; the rest "
        "needs a restart.");
    feed(Reloaded{settings_});
  }

  void feed_watchdog() {
    if (!notifier_.watchdog_interval()) return;
    notifier_.ping_watchdog();
    watchdog_.after(*notifier_.watchdog_interval(), [this] { feed_watchdog(); });
  }

  asio::io_context& loop_;
  std::shared_ptr<const config::Settings> settings_;
  StateDirectory& state_;
  Wiring wiring_;
  Failover failover_;
  Epoch epoch_{};
  Duration granted_timeout_{};  // The longest that a session has had.

  std::uint64_t last_question_ = 0;
  std::map<std::uint64_t, StatusServer::FenceReply> peers_;
  std::map<std::uint64_t, StatusServer::SendOperatorReply> operators_;
  std::map<std::uint64_t, StatusServer::PledgeReply> pledges_;

  Instant tick_at_ = kNever;
  Alarm tick_{loop_};
  Alarm watchdog_{loop_};
  Mailbox mailbox_{loop_};
  asio::thread_pool blocking_work_{1};
  systemd::Notifier notifier_;
  Notifications notifications_{loop_, settings_->hooks};
  StatusServer http_;
  GuardLink guard_;
  healthcheck::Monitor monitor_;
  FencerRunner fencers_;
  FencerChecks fencer_checks_;
  PledgeCaller pledge_caller_;
  RemoteCaller remote_caller_;
  client::Client client_;
};

Sidecar::Sidecar(asio::io_context& loop, const config::Settings& settings, StateDirectory& state,
                 Wiring wiring)
    : driver_(std::make_unique<Driver>(loop, settings, state, std::move(wiring))) {}

Sidecar::~Sidecar() = default;

void Sidecar::reload() { driver_->reload(); }
void Sidecar::stop() { driver_->stop(); }

}  // namespace tanist::controller
