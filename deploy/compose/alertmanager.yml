# It sends stops to the sidecar and pages no one. For paging, see alerts/alertmanager.yml.
route:
  receiver: nobody
  routes:
    - matchers: ['action="stop-receiver"']
      receiver: stop
      group_by: ["..."]
      group_wait: 0s
      group_interval: 1s
      repeat_interval: 10s
receivers:
  - name: nobody
  - name: stop
    webhook_configs:
      - url: http://tlsync:19638/api/v1/alerts
        send_resolved: false
        http_config:
          authorization:
            credentials_file: /run/secrets/alerts
