#include "controller/failover/store/lock_holder.h"

namespace tanist::controller {

Tenure::Tenure(Turn& turn, const ClusterView& view, const LockRecord& lock, TermWriter claim)
    : view_(view),
      lock_(encode(lock)),
      session_(view.session().id),
      latest_session_(session_),
      lease_(lock.lease, turn.now()),
      confirmed_at_(turn.now()),
      writer_(std::move(claim)),
      breadcrumb_exists_(view.breadcrumb.exists()),
      sent_at_(turn.now()) {
  sent_ = writer_.latest_ticket();
  wire::Multi write;
  if (view.lock.exists()) write.steps.emplace_back(wire::Delete{view.paths.lock});
  write.steps.emplace_back(wire::Create{view.paths.lock, lock_, wire::CreateMode::ephemeral});
  write.steps.emplace_back(wire::SetData{view.paths.term, encode(term()), view.term.stat().version});
  write_ = turn.ask(std::move(write));
}

void Tenure::collect(Turn& turn) {
  // Before any answer: one that comes after the lease has run out must not bring it back.
  if (turn.reached(lease_.demote_at())) end("the lease ran out with no renewal confirmed");
  const client::SessionStatus& session = view_.session();
  if (!outlives_sessions_ && (session.state == client::SessionState::expired || session.id != session_)) {
    end("the session with the ensemble expired");
  }
  // It may be with another ensemble, in which the term's version means nothing.
  if (std::exchange(latest_session_, session.id) != session.id) doubt();
  if (ended_) return;
  if (const auto reply = write_.take()) finish_write(*reply);
  if (inquiry_ && inquiry_->lock.answered()) finish_inquiry();
}

void Tenure::finish_write(const wire::Reply& reply) {
  if (reply.error != wire::Error::ok || reply.steps.empty()) {
    if (!won_) end(std::string(wire::to_text(reply.error)));
    in_doubt_ = true;
    refused_ = view_.connected() && reply.error != wire::Error::no_node &&
               reply.error != wire::Error::bad_version && reply.error != wire::Error::node_exists;
    return;
  }
  won_ = true;
  refused_ = false;
  version_ = reply.steps.back().stat.version;
  session_ = latest_session_;
  confirmed_at_ = sent_at_;
  lease_.renew(sent_at_);
  breadcrumb_exists_ |= breadcrumb_sent_;
  committed_ = sent_;
  if (release_ticket_ != 0 && committed(release_ticket_)) end("the lock was released");
}

void Tenure::finish_inquiry() {
  const wire::Reply term = inquiry_->term.take().value();
  const wire::Reply breadcrumb = inquiry_->breadcrumb.take().value();
  const wire::Reply lock = inquiry_->lock.take().value();
  inquiry_.reset();
  if (lock.error != wire::Error::ok && lock.error != wire::Error::no_node) {
    in_doubt_ = true;
    refused_ = view_.connected();
    return;
  }
  const std::optional<Term> found = decode<Term>(term.data.value_or(""));
  lock_exists_ = lock.error == wire::Error::ok;
  if (lock_exists_ && lock.stat.ephemeral_owner == latest_session_) {
    session_ = latest_session_;
  } else if (session_ == latest_session_) {
    end("the lock is no longer this node's");
  }
  if (!found || found->tenure != writer_.term().tenure) end("something else wrote the term znode");
  version_ = term.stat.version;
  breadcrumb_exists_ = breadcrumb.error == wire::Error::ok;
}

void Tenure::send(Turn& turn) {
  if (ended_ || !won_ || write_ || inquiry_ || !view_.connected()) return;
  const bool urgent =
      !refused_ && (in_doubt_ || writer_.latest_ticket() > committed_ || sent_at_ > confirmed_at_);
  if (!urgent && !turn.reached(sent_at_ + lease_.renewal_interval())) return;
  if (std::exchange(in_doubt_, false)) {
    if (std::exchange(refused_, false)) sent_at_ = turn.now();
    turn.ask(wire::Sync{});
    inquiry_ = Inquiry{.term = turn.ask(wire::GetData{view_.paths.term}),
                       .breadcrumb = turn.ask(wire::Exists{view_.paths.breadcrumb}),
                       .lock = turn.ask(wire::Exists{view_.paths.lock})};
    return;
  }
  sent_at_ = turn.now();
  sent_ = writer_.latest_ticket();
  breadcrumb_sent_ = !breadcrumb_committed();
  write_ = turn.ask(next_write());
}

wire::Multi Tenure::next_write() const {
  const Paths& paths = view_.paths;
  const bool releasing = release_ticket_ != 0;
  wire::Multi write;
  if (session_ == latest_session_) {
    write.steps.emplace_back(wire::Check{paths.lock});
  } else {
    if (lock_exists_) write.steps.emplace_back(wire::Delete{paths.lock});
    write.steps.emplace_back(wire::Create{paths.lock, lock_, wire::CreateMode::ephemeral});
  }
  if (releasing && term().released) {
    if (breadcrumb_exists_) write.steps.emplace_back(wire::Delete{paths.breadcrumb});
  } else if (!breadcrumb_committed() && breadcrumb_exists_) {
    write.steps.emplace_back(wire::SetData{paths.breadcrumb, encode(term().last.value())});
  } else if (!breadcrumb_committed()) {
    write.steps.emplace_back(wire::Create{paths.breadcrumb, encode(term().last.value())});
  }
  if (releasing) write.steps.emplace_back(wire::Delete{paths.lock});
  write.steps.emplace_back(wire::SetData{paths.term, encode(term()), version_});
  return write;
}

void Tenure::end(std::string cause) {
  if (!ended_) ended_ = std::move(cause);
}

void Tenure::release() { release_ticket_ = writer_.release(); }

void Tenure::doubt() { in_doubt_ = won_; }

}  // namespace tanist::controller
