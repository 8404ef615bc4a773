#include <cerrno>
#include <cstdio>
#include <system_error>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "cli/bench/bench.h"
#include "cli/commands.h"
#include "cli/config_option.h"
#include "cli/init.h"
#include "cli/members.h"
#include "cli/operator_requests.h"
#include "cli/recipes/options.h"
#include "cli/replace.h"
#include "cli/shell/shell.h"
#include "cli/tls_options.h"
#include "controller/presets/registry.h"
#include "support/exit.h"
#include "support/log.h"

namespace tanist::cli {
namespace {

constexpr const char* kInstalledConfig = "/etc/tanist/tanist.yaml";

CLI::App* add_members_commands(CLI::App& app, std::string& file, MembersRequest& request) {
  using Action = MembersRequest::Action;
  CLI::App* members = app.add_subcommand("members", "List, add or remove members of the running ensemble");
  members->require_subcommand(1);
  const auto add_action = [&](const std::string& name, Action action, const std::string& description) {
    CLI::App* command = members->add_subcommand(name, description);
    command->callback([&request, action] { request.action = action; });
    command->add_option("-c,--config", file, "The config file")->required()->type_name("FILE");
    command->add_option("--login-file", request.login_file, "A file with USER:PASSWORD")->type_name("FILE");
    return command;
  };
  add_action("list", Action::list, "Show the members");
  add_action("add", Action::add, "Add a member, or change its role, as the config file lists it")
      ->add_option("ID", request.id, "By default, the file's own member")
      ->check(CLI::Range(1, UINT8_MAX));
  add_action("remove", Action::remove, "Remove a member")
      ->add_option("ID", request.id, "The member to remove")
      ->required()
      ->check(CLI::Range(1, UINT8_MAX));
  return members;
}

void add_transactions_command(CLI::App& app, std::function<int()>& chosen) {
  struct Request {
    std::string config_file;
    std::string file;
    std::string under;
  };
  const auto request = std::make_shared<Request>();
  CLI::App* command =
      app.add_subcommand("transactions", "Print the changes in a member's log, a snapshot or a backup");
  CLI::Option* config =
      command->add_option("-c,--config", request->config_file, "The config file, for all of its member's log")
          ->type_name("FILE");
  command->add_option("FILE", request->file, "One log segment, snapshot or backup")->excludes(config);
  command->add_option("--path", request->under, "Only this znode and those below it")
      ->type_name("PATH")
      ->check([](const std::string& path) { return path.starts_with('/') ? "" : "must start with /"; });
  command->callback([request, &chosen] {
    if (request->config_file.empty() && request->file.empty()) throw CLI::RequiredError("--config or FILE");
    chosen = [request] { return run_transactions(request->config_file, request->file, request->under); };
  });
}

CLI::App* add_init_command(CLI::App& app, InitRequest& request) {
  std::vector<std::string> services;
  for (const auto& preset : controller::presets()) services.emplace_back(preset.section.kind);
  services.emplace_back("custom");
  CLI::App* init = app.add_subcommand("init", "Write a config for each host of a new cluster");
  init->add_option("--service", request.service, "What Tanist is to keep active")
      ->required()
      ->check(CLI::IsMember(services));
  init->add_option("HOST", request.hosts, "Each host of the service, as HOST or NAME=HOST")->required();
  init->add_option("--cluster", request.cluster, "Its name")->type_name("NAME")->capture_default_str();
  CLI::Option* witness =
      init->add_option("--witness", request.witness, "A host that only votes")->type_name("HOST");
  init->add_option("--connect", request.connect, "An existing ZooKeeper")
      ->type_name("SERVERS")
      ->excludes(witness);
  init->add_option("--port", request.port, "The service's port")->check(CLI::Range(1, UINT16_MAX));
  init->add_option("--status-port", request.status_port, "The port of Tanist's own HTTP")
      ->check(CLI::Range(1, UINT16_MAX))
      ->capture_default_str();
  init->add_option("--virtual-ip", request.virtual_ips, "An address that follows the active; may be repeated")
      ->type_name("IP[/PREFIX]")
      ->allow_extra_args(false);
  init->add_option("--unit", request.unit,
                   "For a custom service, its systemd unit; by default CLUSTER.service")
      ->type_name("NAME");
  init->add_option("--data-dir", request.data_dir, "PostgreSQL's data; by default the installed version's")
      ->type_name("DIR");
  init->add_option("--bin-dir", request.bin_dir, "PostgreSQL's programs; by default those for the data")
      ->type_name("DIR");
  init->add_option("-o,--output", request.directory, "Where to make a folder for each host")
      ->type_name("DIR")
      ->capture_default_str();
  return init;
}

void add_recovery_commands(const AddCommand& add, const std::string& file, std::function<int()>& chosen) {
  const auto request = std::make_shared<ReplaceRequest>();
  CLI::App* replace = add("replace", "Put a new host in the place of a dead one, and write its config");
  replace->add_option("DEAD", request->dead, "The dead host, as HOST or NAME=HOST")->required();
  replace->add_option("NEW", request->replacement, "The new host; by default the same name and address");
  replace->add_flag("--witness", request->witness, "The new host only votes");
  replace->add_option("-o,--output", request->directory, "Where to make its folder")
      ->type_name("DIR")
      ->capture_default_str();
  replace->callback([&, request] { chosen = [&, request] { return run_replace(file, *request); }; });

  CLI::App* survive = add("survive", "Make this host serve alone, when the others are gone for good");
  const auto yes = std::make_shared<bool>(false);
  survive->add_flag("--yes", *yes, "Confirm that the other hosts are off");
  survive->callback([&, yes] { chosen = [&, yes] { return run_survive(file, *yes); }; });
}

void add_credential_command(const AddCommand& add, const std::string& file, std::function<int()>& chosen) {
  const auto kind = std::make_shared<std::string>();
  CLI::App* command = add("credential", "Print the ensemble's login or the status token, for another client");
  command->add_option("KIND", *kind, "Which of the two")
      ->required()
      ->check(CLI::IsMember({"login", "token"}));
  command->callback([&, kind] { chosen = [&, kind] { return run_credential(file, *kind); }; });
}

CLI::App* add_bench_command(CLI::App& app, bench::Options& options) {
  CLI::App* command = app.add_subcommand("bench", "Load any server of ZooKeeper's protocol, and time it");
  add_config_option(*command, options.servers, options.tls, options.logins);
  command->option_defaults()->always_capture_default();
  command->add_option("--server", options.servers, "host:port,... and perhaps a /path to work under")
      ->type_name("HOSTS")
      ->check(bench::check_servers);
  command->add_option("--workload", options.workload, "A mix is 90% reads")
      ->check(CLI::IsMember({"write", "read", "mix", "watch"}));
  command->add_option("--sessions", options.sessions, "Spread over the servers")
      ->check(CLI::Range(1, 50'000));
  command->add_option("--depth", options.depth, "Requests in flight in each")->check(CLI::Range(1, 4096));
  command->add_option("--bytes", options.bytes, "Of data in each znode")->check(CLI::Range(0, 1'000'000));
  command->add_option("--seconds", options.seconds, "How long to run")
      ->type_name("FLOAT")
      ->check(bench::check_seconds);
  add_tls_options(*command, options.tls);
  command->add_flag("--json", options.json, "Print JSON in place of the table");
  return command;
}

int dispatch(int argc, char** argv) {
  // Its arguments follow zkCli's rules, which are not CLI11's.
  if (argc > 1 && std::string_view(argv[1]) == "shell") return shell::run({argv + 2, argv + argc});

  CLI::App app("Keeps exactly one copy of a service active, and fails it over.", "tanist");
  app.set_version_flag("--version", "tanist " TANIST_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);

  std::string file;
  const auto add_command = [&](const std::string& name, const std::string& description) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_option("-c,--config", file, "The config file")->required()->type_name("FILE");
    return command;
  };
  // The sidecar's messages suggest these commands without a file.
  const auto add_operator_command = [&](const std::string& name, const std::string& description) {
    CLI::App* command = add_command(name, description);
    command->get_option("--config")->required(false)->default_val(kInstalledConfig);
    return command;
  };
  CLI::App* run = add_command("run", "Run the sidecar, with its ensemble member if it has one");
  CLI::App* serve = add_command("serve", "Run an ensemble member alone, from a YAML file or a zoo.cfg");
  bool print = false;
  CLI::App* check = add_command("check", "Validate a config file");
  check->add_flag("--print", print, "Show the effective config, with secrets hidden");

  std::string from;
  std::string from_log;
  CLI::App* import = add_command("import", "Give a new member the data of a stopped Apache ZooKeeper");
  import->add_option("--from", from, "Its dataDir; by default the member's own")->type_name("DIR");
  import->add_option("--from-log", from_log, "Its dataLogDir, if it had one")->type_name("DIR");
  std::string to;
  CLI::App* export_data = add_command("export", "Write a stopped member's data for Apache ZooKeeper");
  export_data->add_option("--to", to, "Its dataDir, which may be the member's own")
      ->required()
      ->type_name("DIR");

  std::string backup_file;
  CLI::App* backup = add_command("backup", "Save all znodes of the ensemble, from this host's member");
  backup->add_option("BACKUP", backup_file, "The file to create")->required();
  CLI::App* restore = add_command("restore", "Give a new member the data of a backup");
  restore->add_option("BACKUP", backup_file, "The file to read")->required();

  bool as_json = false;
  CLI::App* status = add_operator_command("status", "Show the cluster as this host's sidecar sees it");
  status->add_flag("--json", as_json, "Print JSON in place of the table");
  bool watch = false;
  status->add_flag("--watch", watch, "Print it again each second, until interrupted");
  CLI::App* doctor =
      add_operator_command("doctor", "Say whether the cluster could fail over now, and if not, why");
  doctor->add_flag("--json", as_json, "Print JSON in place of the text");
  InitRequest new_cluster;
  CLI::App* init = add_init_command(app, new_cluster);

  std::function<int()> chosen;
  add_operator_requests(add_operator_command, file, chosen);
  CLI::App* history =
      add_operator_command("history", "Show the cluster's failovers, with their causes and timings");
  history->add_flag("--json", as_json, "Print JSON in place of the text");

  app.add_subcommand("shell", "Browse and change znodes with zkCli's commands");

  CLI::App* guard = add_command("guard", "Demote a service that a dead sidecar and its guard left active");
  CLI::Option* guard_file = guard->get_option("--config")->required(false);

  CLI::App* permit = add_command("permit", "As root, let $USER start and stop the units among the resources");

  bool confirmed = false;
  CLI::App* format = add_command("format", "Clear the znodes of a cluster that is stopped");
  format->add_flag("--yes", confirmed, "Do not ask first");

  MembersRequest membership;
  CLI::App* members = add_members_commands(app, file, membership);

  add_recovery_commands(add_operator_command, file, chosen);
  add_credential_command(add_operator_command, file, chosen);

  bench::Options load;
  CLI::App* bench = add_bench_command(app, load);

  add_transactions_command(app, chosen);
  recipes::add_commands(app, argc, argv, chosen);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    // CLI11's own message lists the arguments backwards.
    fmt::print(stderr, "tanist: unexpected argument {}\nRun with --help for more information.\n",
               log::one_line(app.remaining(true).front()));
    return kExitInvalid;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitOk : kExitInvalid;
  }
  if (chosen) return chosen();
  if (*run) return run_sidecar(file);
  if (*serve) return run_serve(file);
  if (*import) return run_import(file, from, from_log);
  if (*export_data) return run_export(file, to);
  if (*backup) return run_backup(file, backup_file);
  if (*restore) return run_restore(file, backup_file);
  if (*check) return run_check(file, print);
  if (*status) return run_status(file, as_json, watch);
  if (*doctor) return run_doctor(file, as_json);
  if (*init) return run_init(new_cluster);
  if (*members) return run_members(file, membership);
  if (*bench) return bench::run(load);
  if (*format) return run_format(file, confirmed);
  if (*history) return run_history(file, as_json);
  if (*permit) return run_permit(file);
  if (*guard) return run_guard(*guard_file ? std::optional(file) : std::nullopt);
  fmt::print(stderr, "{}", app.help());
  return kExitInvalid;
}

int run_to_the_end(int argc, char** argv) {
  try {
    const int status = dispatch(argc, argv);
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    log::finish();
    return status;
  } catch (const std::exception& error) {
    log::finish();
    std::fflush(stdout);
    std::fprintf(stderr, "tanist: %s\n", log::one_line(error.what()).c_str());
    return kExitFailed;
  }
}

}  // namespace
}  // namespace tanist::cli

int main(int argc, char** argv) { tanist::exit_without_handlers(tanist::cli::run_to_the_end(argc, argv)); }
