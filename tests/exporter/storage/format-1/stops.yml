# Stops by a person, an alert and stop_on_gap; brakes that are on, failed, unready and being
# released; a hold, an overridden and an acknowledged gap, an announced move, reports and dead
# letters. In billing, checkpoints and groups that cannot be read.
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
  - name: orders
    topic: orders
    receivers:
      - name: braked
        group: braked
        stop_on_gap: true
        brakes:
          - http: {stop: 'http://127.0.0.1:1/stop', resume: 'http://127.0.0.1:1/resume'}
      - name: failed
        group: failed
        brakes:
          - http: {stop: 'http://127.0.0.1:1/stop', resume: 'http://127.0.0.1:1/resume'}
          - http: {stop: 'http://127.0.0.1:1/stop', resume: 'http://127.0.0.1:1/resume'}
      - name: releasing
        group: releasing
        brakes:
          - http: {stop: 'http://127.0.0.1:1/stop', resume: 'http://127.0.0.1:1/resume'}
      - name: unready
        group: unready
        brakes:
          - http: {stop: 'http://127.0.0.1:1/stop', resume: 'http://127.0.0.1:1/resume'}
      - {name: forced, group: forced}
      - {name: guarded, group: guarded}
      - {name: overrun, group: overrun}
      - {name: accepted, group: accepted}
      - {name: moving, group: moving, dead_letter_topic: orders-dead}
  - name: billing
    topic: billing
    receivers:
      - name: database-away
        group: database-away
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - name: database-refuses
        group: database-refuses
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - {name: group-away, group: group-away}
      - {name: group-denied, group: group-denied}
      - name: behind
        group: behind
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
