# PostgreSQL with a synchronous standby and automatic failover. Every database machine has this
# same file. Its name, addresses and passwords are variables: see docs/guides/deployment.md.
scope: expid

bootstrap:
  initdb:
    - encoding: UTF8
    - locale: C.UTF-8
    - data-checksums
  # Read once, when the cluster is made. Later, use 'patronictl edit-config'.
  dcs:
    # A silent primary is replaced after ttl seconds, which must cover loop_wait + 2 * retry_timeout.
    ttl: 15
    loop_wait: 1
    retry_timeout: 7
    # One that has crashed is replaced at once, since its recovery may take minutes.
    primary_start_timeout: 0
    # Only a standby that has every acknowledged write is promoted.
    synchronous_mode: true
    postgresql:
      use_pg_rewind: true
      parameters:
        synchronous_commit: "on"
        # Free the locks of an expid server that has vanished.
        tcp_keepalives_idle: 5
        tcp_keepalives_interval: 1
        tcp_user_timeout: 10000
        shared_buffers: 256MB
        max_wal_size: 2GB
        checkpoint_timeout: 15min
        random_page_cost: 1.1
      pg_hba:
        - host all all samenet scram-sha-256
        - host replication replicator samenet scram-sha-256

restapi:
  authentication:
    username: patroni

postgresql:
  bin_dir: /usr/lib/postgresql/15/bin
  data_dir: /var/lib/postgresql/15/expid
  authentication:
    superuser:
      username: postgres
    replication:
      username: replicator
  basebackup:
    checkpoint: fast
