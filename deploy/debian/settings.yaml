# Tollgate's settings. Any flag that tollgate --help lists can be a line here.
# After a change, run: systemctl restart tollgate
# Every user of this machine can read this file, so put passwords in secrets.env.
rules: /etc/tollgate/rules
state-dir: /var/lib/tollgate

# To answer an Envoy on another machine:
# grpc-addr: 0.0.0.0:8081

# To share usage between replicas, and keep it over a restart:
# redis-url: redis://127.0.0.1:6379
# With Redis, the database of accounts must be named. This is the one that is used without Redis:
# database-url: sqlite:/var/lib/tollgate/tollgate.db
