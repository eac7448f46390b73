apiVersion: 1
providers:
  - name: flinch
    type: file
    options:
      path: /var/lib/grafana/dashboards/flinch
