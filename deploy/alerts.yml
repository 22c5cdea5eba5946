# Alert rules for Prometheus. docs/operations.md says what to do about each.
groups:
  - name: postbag
    rules:
      - alert: PostbagDMQGrowing
        expr: sum by (job, instance, cause) (increase(postbag_dead_messages_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages on {{ $labels.instance }} are dying of {{ $labels.cause }}"

      - alert: PostbagExpiredMessagesDeleted
        expr: increase(postbag_expired_messages_deleted_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} deletes expired messages, because its DMQ is missing or full"

      - alert: PostbagOldestMessageTooOld
        expr: (postbag_queue_oldest_age_seconds > 900 unless postbag_dmq_depth) or postbag_subscription_oldest_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message of {{ $labels.queue }}{{ $labels.subscription }} has waited for more than 15 minutes"

      - alert: PostbagMessageHeldTooLong
        expr: postbag_queue_longest_hold_seconds > 600 or postbag_subscription_longest_hold_seconds > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A consumer has held a message of {{ $labels.queue }}{{ $labels.subscription }} for more than 10 minutes"

      - alert: PostbagNoConsumer
        expr: postbag_queue_unattended == 1 or postbag_subscription_unattended == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }}{{ $labels.subscription }} has messages and no consumer"

      - alert: PostbagHandlersWaitForRoom
        expr: postbag_queue_waiting_for_room > 0 or postbag_subscription_waiting_for_room > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Messages of {{ $labels.queue }}{{ $labels.subscription }} wait, because their handler sends to a full or stopped destination"

      - alert: PostbagProducersWait
        expr: postbag_producers_waiting > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Producers have waited for room for five minutes ({{ $labels.for }})"

      - alert: PostbagSchedulesWait
        expr: postbag_schedules_waiting > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Schedules on {{ $labels.instance }} are due, and wait for room"

      - alert: PostbagTransactionInDoubt
        expr: postbag_transaction_oldest_prepared_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "An XA transaction on {{ $labels.instance }} has been prepared for over five minutes"

      - alert: PostbagReloadFailed
        expr: postbag_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its last reload, and runs on its earlier settings"

      - alert: PostbagLinkDown
        expr: postbag_link_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no link to {{ $labels.peer }}"

      - alert: PostbagDiskFilling
        expr: predict_linear(postbag_disk_free_bytes[30m], 2 * 3600) < postbag_disk_reserve_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within two hours"

      - alert: PostbagDiskFull
        expr: postbag_disk_free_bytes < 2 * postbag_disk_reserve_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full, or nearly: sends are refused"

      - alert: PostbagReplicaBehind
        expr: postbag_replica_current == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} is away or behind: stop no other"

      - alert: PostbagQuorumLost
        expr: 2 * postbag_replica_nodes_reachable <= postbag_replica_nodes
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reaches no majority of its group"

      # It takes one job for each broker, with all of that broker's nodes. A node that is down has no series, so the job is remembered for a day.
      - alert: PostbagNoMaster
        expr: count by (job) (last_over_time(postbag_master[1d])) unless max by (job) (postbag_master * postbag_ready) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} serves clients"
