# More origins than are checked.
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
  - name: crowded
    topic: crowded
    format: headers
    receivers: []
