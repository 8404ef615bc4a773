# MariaDB replication on three hosts, by plain hooks. On the other two, change node, status.listen and ensemble.id.
cluster: shop
secret_file: cluster.secret  # The same on every host, from `openssl rand -hex 32`.
node: {name: a, address: "10.0.0.1:3306"}
status: {listen: "10.0.0.1:8018"}
virtual_ip: {address: 10.0.0.100, interface: eth0}
coordination:
  ensemble:
    id: 1
    reconfig: true  # For `tanist replace`. The very first start waits for every member.
    members:
      - {id: 1, host: 10.0.0.1}
      - {id: 2, host: 10.0.0.2}
      - {id: 3, host: 10.0.0.3}
health:
  interval: 1s
  timeout: 3s
  checks:
    - command: [./hooks.sh, check]
hooks:
  promote: [./hooks.sh, promote]
  demote: [./hooks.sh, demote]
  kill: [./hooks.sh, kill]
  follow: [./hooks.sh, follow]
  role: [./hooks.sh, role]
  position: [./hooks.sh, position]
failover:
  max_lag: 10000  # Transactions.
