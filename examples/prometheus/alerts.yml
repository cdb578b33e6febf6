# The metrics have the names that @opentelemetry/exporter-prometheus gives them. Set the limits to
# suit your longest healthy hold and wait.
groups:
  - name: leasehold
    rules:
      - alert: LeaseholdHoldLost
        # increase() misses a loss that came before the series was first scraped, so the second
        # half looks for a series that is new and already above 0.
        expr: >
          increase(leasehold_hold_losses_total[5m]) > 0
          or (leasehold_hold_losses_total > 0 unless last_over_time(leasehold_hold_losses_total[1h] offset 5m))
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} lost a hold, so code may have run without its lock'
          description: The client's `lost` event and the hold's span give the name and the cause.

      - alert: LeaseholdHoldTooOld
        expr: leasehold_hold_oldest_age > 300
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} has had a hold for {{ $value | humanizeDuration }}'
          description: The watchdog renews a holder that hangs. Find it with `leasehold top`.

      - alert: LeaseholdWaitersStuck
        expr: leasehold_wait_active > 100 or leasehold_wait_oldest_age > 30
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: 'Calls on {{ $labels.instance }} pile up or wait too long for a lock'
          description: The holder may be in another process. Find it with `leasehold top`.
