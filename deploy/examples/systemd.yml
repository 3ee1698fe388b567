# For deploy/systemd: stops the receiver's unit as soon as a gap is found.
# To resume it, the sidecar needs TLSYNC_TOKEN, which the unit reads from /etc/tlsync/environment.
kafka:
  bootstrap.servers: localhost:9092
streams:
  - name: orders
    topic: DATA_CHANGE
    receivers:
      - name: crm
        group: kb-consumer-group-1
        stop_on_gap: true
        brakes:
          - command:
              stop: [systemctl, --no-ask-password, stop, crm-importer.service]
              resume: [systemctl, --no-ask-password, start, crm-importer.service]
              timeout: 2m # Longer than the unit may take to stop or start.
