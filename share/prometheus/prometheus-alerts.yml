# Alerts on the verdicts of pmdaib's health rules, whose thresholds are in the agent's settings.
# The levels are 0 ok, 1 warning, 2 critical and 3 unknown. A finding that counters caused stays for
# five minutes. A monitored port's peer labels come and go, so its alerts leave them out.
groups:
  - name: infiniband
    rules:
      - alert: InfiniBandPortCritical
        expr: max by (hostname, instname) (infiniband_health_port_level) == 2
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instname }} of {{ $labels.hostname }} is bad, flapping or down"
          action: "pcp -h {{ $labels.hostname }} ib errors --local"

      - alert: InfiniBandPortWarning
        expr: max by (hostname, instname) (infiniband_health_port_level) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instname }} of {{ $labels.hostname }} is degraded, congested or suspect"
          action: "pcp -h {{ $labels.hostname }} ib errors --local"

      - alert: InfiniBandPortUnknown
        expr: max by (hostname, instname) (infiniband_health_port_level) == 3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instname }} of {{ $labels.hostname }} is silent or has a stuck counter"
          action: "pcp -h {{ $labels.hostname }} ib errors --local"

      - alert: InfiniBandFabricPortCritical
        expr: >-
          max by (hostname, instname, node_name, port, peer_name, peer_port)
          (infiniband_health_fabric_port_level) == 2
        # Longer than a node takes to reboot.
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: >-
            The link from {{ $labels.node_name }} port {{ $labels.port }}
            to {{ $labels.peer_name }} port {{ $labels.peer_port }} is bad, flapping or down
          action: "pcp -h {{ $labels.hostname }} ib errors"

      - alert: InfiniBandSubnetManagerCritical
        expr: max by (hostname, instname) (infiniband_health_sm_level) == 2
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The subnet of {{ $labels.hostname }} has no master subnet manager, or two"
          action: "pminfo -h {{ $labels.hostname }} -f infiniband.health.sm.reason"

      - alert: InfiniBandDiscoveryIncomplete
        expr: max by (hostname) (infiniband_sweep_discovery_complete) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.hostname }} cannot reach every node of its fabric"
          action: "pcp -h {{ $labels.hostname }} ib errors"

      - alert: InfiniBandNotMonitored
        expr: >-
          up{job="infiniband"} unless on (instance) infiniband_health_port_level
          or up{job="infiniband-fabric"} unless on (instance) infiniband_health_fabric_port_level
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} reports no InfiniBand port"
          action: "Check pmproxy, pmcd and infiniband.log on that host"
