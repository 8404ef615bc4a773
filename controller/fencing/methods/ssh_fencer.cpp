#include "controller/fencing/methods/ssh_fencer.h"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "config/commands.h"
#include "config/fencer_keys.h"
#include "config/members.h"
#include "config/values.h"

namespace tanist::controller {
namespace {

constexpr const char* kUnfitHost = "its address is not one that ssh can be given";
constexpr std::string_view kLoggedIn = "logged-in";

// A breadcrumb supplies the host, and ssh would read a user, a URL or an option into other text.
bool is_plain_host(const std::string& host) {
  return !host.empty() && !host.starts_with('-') && std::ranges::all_of(host, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view(".-_:%").find(letter) != std::string_view::npos;
  });
}

// ssh splits an option's value at spaces, and expands % in it.
std::string file_option(std::string_view name, const std::string& path) {
  std::string quoted;
  for (const char letter : path) {
    if (letter == '%') quoted += '%';
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return fmt::format("-o{}=\"{}\"", name, quoted);
}

// Takes each value from a line of stdin, where no shell parses it, and the script from the rest.
std::string remote_reader(const Environment& variables) {
  std::string steps;
  for (const auto& [name, value] : variables)
    steps += fmt::format("IFS= read -r {0} && export {0} && ", name);
  return fmt::format(R"(/bin/sh -c '{}script=$(cat) && exec /bin/sh -c "$script"')", steps);
}

// No ssh_config is read: it could make the client exit with 0 before the command has run.
Command ssh_command(const SshFencer& ssh, const std::vector<std::string>& ending) {
  std::vector<std::string> argv{"ssh",
                                "-F/dev/null",
                                "-T",
                                "-oBatchMode=yes",
                                "-oStrictHostKeyChecking=yes",
                                "-oUpdateHostKeys=no",
                                "-oLogLevel=ERROR",
                                fmt::format("-p{}", ssh.port)};
  if (!ssh.user.empty()) argv.push_back("-l" + ssh.user);
  if (!ssh.identity_file.empty()) {
    argv.insert(argv.end(), {file_option("IdentityFile", ssh.identity_file), "-oIdentitiesOnly=yes"});
  }
  if (!ssh.known_hosts_file.empty()) {
    argv.insert(argv.end(), {file_option("UserKnownHostsFile", ssh.known_hosts_file),
                             "-oGlobalKnownHostsFile=/dev/null"});
  }
  argv.insert(argv.end(), ending.begin(), ending.end());
  return {std::move(argv), "/"};
}

class SshAttempt : public FenceAttempt {
 public:
  SshAttempt(const Command& command, const std::string& input, const std::string& host, const FenceJob& job)
      : process_(job.loop, command, {.input = input, .timeout = job.timeout},
                 [done = job.done, host](const ProcessResult& result) {
                   done(result.ok() ? FenceVerdict::fenced : FenceVerdict::failed,
                        fmt::format("ssh to {} {}", host, result.clause));
                 }) {}

 private:
  Process process_;
};

std::unique_ptr<FenceAttempt> fence_by_ssh(const config::FenceMethod& settings, const FenceJob& job) {
  const auto& method = settings.as<SshFencer>();
  const std::string& host = method.host.empty() ? job.run.target.address.host : method.host;
  if (!is_plain_host(host)) return refuse_job(job, kUnfitHost);
  const Environment variables = fencing_environment(job.settings, job.run);
  std::string input;
  for (const auto& [name, value] : variables) {
    if (value.find('\n') != std::string::npos) return refuse_job(job, name + " holds a line break");
    input += value + '\n';
  }
  return std::make_unique<SshAttempt>(ssh_command(method, {"--", host, remote_reader(variables)}),
                                      input + method.script, host, job);
}

// It opens no session, since a key's forced command would run in place of any that we asked for. Such a
// client stays for ever, so its local command, which runs only after a login, tells of that and ends it.
std::unique_ptr<FenceAttempt> check_by_ssh(const config::FenceMethod& settings, const CheckJob& job) {
  const auto& method = settings.as<SshFencer>();
  const std::string& host = method.host.empty() ? job.run.target.address.host : method.host;
  if (!is_plain_host(host)) return settle_check(job, Readiness::failing, kUnfitHost);
  const auto report = [host, done = job.done](const ProcessResult& result) {
    if (result.output.starts_with(kLoggedIn))
      return done(Readiness::ready, fmt::format("ssh to {} logs in", host));
    done(Readiness::failing, fmt::format("ssh to {} {}", host, result.clause));
  };
  const Command login =
      ssh_command(method, {"-N", "-oPermitLocalCommand=yes",
                           fmt::format("-oLocalCommand=echo {}; kill $PPID", kLoggedIn), "--", host});
  // A service's own shell is often nologin.
  const ProcessOptions options{.environment = {{"SHELL", "/bin/sh"}}, .timeout = job.timeout};
  return std::make_unique<SingleStep<Process>>(job.loop, login, options, report);
}

config::FenceMethod read_ssh_method(const config::Layers& keys) {
  keys["command"].require("write the command that stops the service on that host");
  SshFencer ssh{.script = keys["command"].text().value_or(""),
                .host = config::read_host(keys["host"]).value_or(""),
                .user = config::read_one_line(keys["user"]),
                .identity_file = config::read_existing_file(keys["identity_file"]),
                .known_hosts_file = config::read_existing_file(keys["known_hosts_file"])};
  ssh.port = config::read_port(keys["port"]).value_or(ssh.port);
  if (ssh.host.starts_with('-')) keys["host"].refuse("starts with -", "write a host name or an IP address");
  if (!ssh.user.empty() && (ssh.user.starts_with('-') || !config::is_identifier(ssh.user, "-_.@"))) {
    keys["user"].refuse("is not the name of a user",
                        "use letters, digits, _, -, @ and dots, with no - first");
  }
  return ssh;
}

config::Fencer read_ssh_fencer(const config::Field& item, Duration timeout) {
  const config::Field ssh = item["ssh"];
  config::require_program(ssh, "ssh");
  if (ssh["host"])
    ssh["nodes"].require("list the nodes that this host can fence, or remove host to reach each node's own");
  return config::read_section_by_node(item, "ssh", read_ssh_method, timeout);
}

std::string describe_ssh_method(const config::FenceMethod& method) {
  const auto& ssh = method.as<SshFencer>();
  return fmt::format("ssh to {}, port {}", ssh.host.empty() ? "the node's own host" : ssh.host, ssh.port);
}

}  // namespace

FencerDescriptor ssh_fencer_descriptor() {
  return {
      .section = {.kind = SshFencer::kKind,
                  .keys = {"fencing[].ssh", "fencing[].ssh.command", "fencing[].ssh.host",
                           "fencing[].ssh.port", "fencing[].ssh.user", "fencing[].ssh.identity_file",
                           "fencing[].ssh.known_hosts_file", "fencing[].ssh.timeout", "fencing[].ssh.nodes"},
                  .read = read_ssh_fencer,
                  .describe = describe_ssh_method},
      .fence = fence_by_ssh,
      .check = check_by_ssh};
}

}  // namespace tanist::controller
