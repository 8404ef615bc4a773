# shellcheck shell=bash
# Sourced by the scripts: `install_packages build test` installs what those lists name and this
# machine lacks. It needs nothing beyond a minimal Debian 12 or 13.

# Where releases name a package differently, `a|b` takes the first that this one has.
declare -rA PACKAGE_LISTS=(
  [build]="ccache cmake g++ ninja-build pkgconf libabsl-dev libasio-dev libcli11-dev libcpp-httplib-dev
           libedit-dev libfmt-dev libhiredis-dev libspdlog-dev libssl-dev libsystemd-dev libxxhash-dev
           libyaml-cpp-dev nlohmann-json3-dev prometheus-cpp-dev zlib1g-dev libpq-dev"
  [package]="dpkg-dev file"
  [systemd]="iproute2 mmdebstrap nftables openssh-client python3-kazoo python3-psutil python3-pytest
             python3-redis python3-yaml systemd-container"
  [demo]="python3 python3-redis redis-server"
  [test]="curl fence-agents-dummy|fence-agents fence-agents-apc|fence-agents fence-agents-kdump|fence-agents
          fence-agents-heuristics-ping|fence-agents openssh-client openssh-server openssl
          libcurator-discovery-java
          libcurator-recipes-java libzookeeper-mt-dev default-jdk-headless patroni postgresql
          haproxy pgbackrest python3-psycopg2 resource-agents|resource-agents-extra
          mariadb-server python3-pymysql golang-go golang-gopkg-redis.v5-dev
          bash-completion dpkg-dev file man-db systemd
          iproute2 libgmock-dev libgtest-dev nftables procps python3 python3-kazoo python3-psutil
          python3-pure-sasl prometheus
          python3-pytest python3-redis python3-yaml redis-server zookeeper"
  [fuzz]="clang-19 libclang-rt-19-dev libgmock-dev libgtest-dev llvm-19"
  [lint]="clang-format-19 clang-tidy-19 flake8 libgmock-dev libgtest-dev libzookeeper-mt-dev mypy shellcheck
          golang-go golang-gopkg-redis.v5-dev"
)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
  local names
  IFS='|' read -ra names <<<"$1"
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "${names[@]}" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# With none on offer it gives the last, for apt to complain of.
first_on_offer() {
  local name
  for name in ${1//|/ }; do
    [[ $name == "${1##*|}" || $(apt-cache show "$name" 2>/dev/null) == *Filename:* ]] && break
  done
  echo "$name"
}

# Debian starts a server as it installs it, unless policy-rc.d forbids that. We want only the programs.
install_without_starting() (
  local policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod 755 "$policy"
  fi
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "$@"
)

# Debian also creates a PostgreSQL cluster that would start at every boot, unless this setting forbids it.
install_programs_only() (
  local setting=/etc/postgresql-common/createcluster.d/tanist-tests.conf
  if [[ " $* " == *" postgresql "* ]]; then
    trap 'as_root rm -f /etc/postgresql-common/createcluster.d/tanist-tests.conf' EXIT
    as_root mkdir -p "${setting%/*}"
    echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
  fi
  install_without_starting "$@"
)

install_packages() {
  local list package index missing=()
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so going on as if the equivalents of these were installed:" >&2
    for list in "$@"; do xargs <<<"${PACKAGE_LISTS[$list]}" >&2; done
    return
  fi
  for list in "$@"; do
    for package in ${PACKAGE_LISTS[$list]}; do
      is_installed "$package" || [[ " ${missing[*]} " == *" $package "* ]] || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0

  as_root apt-get update --quiet
  for index in "${!missing[@]}"; do missing[index]=$(first_on_offer "${missing[index]}"); done
  echo "Installing ${missing[*]}"
  install_programs_only "${missing[@]}"
  if [[ " ${missing[*]} " == *" openssh-server "* ]]; then
    as_root /usr/sbin/update-rc.d ssh disable
  fi
  if [[ " ${missing[*]} " == *" mariadb-server "* ]]; then
    as_root /usr/sbin/update-rc.d mariadb disable
  fi
  if [[ " ${missing[*]} " == *" prometheus "* ]]; then
    as_root /usr/sbin/update-rc.d prometheus disable
  fi
  if [[ " ${missing[*]} " == *" redis-server "* ]]; then
    as_root /usr/sbin/update-rc.d redis-server disable # Nor at the next boot.
  fi
}
