# Redis on two hosts, with witness.yaml on a third. On the second, change node, status.listen and ensemble.id.
cluster: orders
secret_file: cluster.secret  # The same on every host, from `openssl rand -hex 32`.
node: {name: a, address: "10.0.0.1:6379"}
status: {listen: "10.0.0.1:8018"}
service:
  kind: redis
  gateway: "0.0.0.0:7379"
  sentinel: "0.0.0.0:26379"
  # password_file: redis.password  # Redis's own password, which guards the gateway too.
coordination:
  ensemble:
    id: 1
    reconfig: true  # For `tanist replace`. The very first start waits for every member.
    members:
      - {id: 1, host: 10.0.0.1}
      - {id: 2, host: 10.0.0.2}
      - {id: 3, host: 10.0.0.3}  # The witness.
