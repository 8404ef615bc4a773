# Redis on two or more hosts, with a ZooKeeper that you already run. On the others, change node and status.listen.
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
  connect: zk1:2181,zk2:2181,zk3:2181
  # An election in ZooKeeper must fit into half of this, or it costs the active its lease.
  session_timeout: 10s
