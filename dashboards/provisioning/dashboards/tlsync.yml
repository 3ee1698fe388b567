apiVersion: 1
providers:
  - name: tlsync
    folder: tlsync
    type: file
    options:
      path: /var/lib/grafana/dashboards/tlsync # Put the dashboards' JSON files here.
