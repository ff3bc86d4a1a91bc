# The agents alone, for your own Prometheus or for a server in another cluster. It combines with the other presets.
server:
  enabled: false
agent:
  podAnnotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9477"
