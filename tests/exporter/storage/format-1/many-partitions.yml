# Simulated histories on several partitions, saved part of the way through: origins that keep to
# one partition, and origins that are spread over them.
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
  - name: history-1826-42
    topic: history-1826-42
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - {name: erp, group: erp, checks_order: true}
  - name: history-1468-38
    topic: history-1468-38
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: false}
  - name: history-291-40
    topic: history-291-40
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - {name: erp, group: erp, checks_order: true}
  - name: history-871-53
    topic: history-871-53
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
      - name: erp
        group: erp
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-145-18
    topic: history-145-18
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-1297-38
    topic: history-1297-38
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-991-29
    topic: history-991-29
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
      - name: erp
        group: erp
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-683-36
    topic: history-683-36
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
  - name: history-536-43
    topic: history-536-43
    format: headers
    sender: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: 'SELECT origin, revision FROM sent'}
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-577-33
    topic: history-577-33
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
      - name: erp
        group: erp
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
