apiVersion: 1
datasources:
  - name: Flinch Prometheus
    uid: flinch-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      timeInterval: 15s # the scrape interval, from which Grafana works out $__rate_interval
