# PostgreSQL on three hosts. On the other two, change node, status.listen and ensemble.id.
cluster: orders
secret_file: cluster.secret  # The same on every host, from `openssl rand -hex 32`.
node: {name: a, address: "10.0.0.1:5432"}
status: {listen: "10.0.0.1:8018"}
service:
  kind: postgresql
  data_dir: /var/lib/postgresql/VERSION/main  # Write the version that pg_lsclusters shows.
  password_file: postgresql.password
coordination:
  ensemble:
    id: 1
    reconfig: true  # For `tanist replace`. The very first start waits for every member.
    members:
      - {id: 1, host: 10.0.0.1}
      - {id: 2, host: 10.0.0.2}
      - {id: 3, host: 10.0.0.3}
