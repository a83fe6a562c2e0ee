# Prometheus alert rules. The thresholds suit a shop with steady traffic; change them to suit yours.
groups:
  - name: deskhand
    rules:
      - alert: DeskhandUnreachable
        expr: absent(deskhand_paused)
        for: 2m
        annotations:
          summary: The web process or its database is down.
      - alert: DeskhandNoWorker
        expr: deskhand_workers == 0
        for: 2m
        annotations:
          summary: No {{ $labels.role }} worker is taking work.
      - alert: DeskhandWorkerStalled
        expr: deskhand_workers_stalled > 0
        for: 2m
        annotations:
          summary: A {{ $labels.role }} worker is alive but not consuming. Restart it.
      - alert: DeskhandQueueIsOld
        expr: deskhand_queue_age_seconds{queue!="steps.backlog"} > 120
        for: 5m
        annotations:
          summary: Work on {{ $labels.queue }} has waited over two minutes. Add workers.
      - alert: DeskhandRepliesAreSlow
        expr: histogram_quantile(0.95, rate(deskhand_reply_seconds_bucket[10m])) > 60
        for: 10m
        annotations:
          summary: One reply in twenty takes over a minute.
      - alert: DeskhandProviderDown
        expr: deskhand_provider_paused == 1
        for: 5m
        annotations:
          summary: Calls to {{ $labels.provider }} keep failing. Run deskhand doctor.
      - alert: DeskhandHelpdeskUnreadable
        expr: deskhand_helpdesk_failing == 1
        for: 5m
        annotations:
          summary: No tickets are coming in from {{ $labels.helpdesk }}. Run deskhand doctor.
      - alert: DeskhandUndelivered
        expr: deskhand_inbox{tray="undelivered"} > 0
        annotations:
          summary: A reply, a note or a webhook was given up. Retry it in the inbox.
      - alert: DeskhandToolTimesOut
        expr: increase(deskhand_tool_timeouts_total[10m]) > 10
        annotations:
          summary: The tool {{ $labels.tool }} keeps timing out.
      - alert: DeskhandWriteInDoubt
        expr: deskhand_inbox{tray="unknown"} > 0
        annotations:
          summary: A write may or may not have been made. Settle it in the inbox.
      - alert: DeskhandSpendsFast
        expr: sum(increase(deskhand_cost_usd_total[1h])) > 20
        annotations:
          summary: Models have cost over $20 in the last hour.
      - alert: DeskhandLeftPaused
        expr: deskhand_paused == 1
        for: 1h
        annotations:
          summary: Sends and writes have been paused for an hour.
