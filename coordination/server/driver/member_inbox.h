#pragma once

#include <functional>

#include "coordination/server/member.h"

namespace tanist::server {

// Gives the member for an event, and sees to it that a flush follows in this turn of the loop.
using MemberInbox = std::function<Member&()>;

}  // namespace tanist::server
