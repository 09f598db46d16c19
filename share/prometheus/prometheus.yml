# Scrapes pmdaib through each host's pmproxy. Put your own hosts in the two lists of targets.
#
# Keep the `names`: without them pmproxy fetches every metric, and every host then asks its switch
# and the subnet manager at each scrape.
global:
  scrape_interval: 1m
  evaluation_interval: 1m

rule_files:
  - /usr/share/pmdaib/prometheus-alerts.yml

scrape_configs:
  # Every host. These metrics concern only the host's own links.
  - job_name: infiniband
    params:
      names:
        - "infiniband.port.in,infiniband.port.out,infiniband.port.total.errors,\
          infiniband.port.rate,infiniband.health.port.level"
    static_configs:
      - targets: ["node1:44322", "node2:44322"]

  # The host whose agent has --fabric.
  - job_name: infiniband-fabric
    params:
      names:
        - "infiniband.fabric.port.out.bytes,infiniband.fabric.port.out.wait,\
          infiniband.fabric.port.total.errors.symbol,infiniband.health.fabric.port.level,\
          infiniband.health.fabric.count,infiniband.health.sm.level,infiniband.sweep"
    static_configs:
      - targets: ["admin:44322"]
