# The third vote for two-hosts.yaml. Run it with `tanist serve`.
secret_file: cluster.secret  # The same on every host, from `openssl rand -hex 32`.
coordination:
  ensemble:
    id: 3
    reconfig: true  # For `tanist replace`. The very first start waits for every member.
    members:
      - {id: 1, host: 10.0.0.1}
      - {id: 2, host: 10.0.0.2}
      - {id: 3, host: 10.0.0.3}
