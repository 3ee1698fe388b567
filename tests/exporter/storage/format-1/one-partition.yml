# Simulated histories on one partition, saved part of the way through. They were chosen to hold
# every cause and state of a gap, blind spots, checkpoints and truncation.
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
  - name: history-293-58
    topic: history-293-58
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - {name: erp, group: erp, checks_order: false}
  - name: history-476-43
    topic: history-476-43
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - name: erp
        group: erp
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-199-53
    topic: history-199-53
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-242-57
    topic: history-242-57
    format: headers
    sender: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: 'SELECT origin, revision FROM sent'}
    receivers:
      - {name: crm, group: crm, checks_order: true}
  - name: history-590-53
    topic: history-590-53
    format: headers
    sender: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: 'SELECT origin, revision FROM sent'}
    receivers:
      - {name: crm, group: crm, checks_order: false}
  - name: history-1770-44
    topic: history-1770-44
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - {name: erp, group: erp, checks_order: false}
  - name: history-107-44
    topic: history-107-44
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
  - name: history-1977-41
    topic: history-1977-41
    format: headers
    sender: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: 'SELECT origin, revision FROM sent'}
    receivers:
      - name: crm
        group: crm
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - name: erp
        group: erp
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-1229-47
    topic: history-1229-47
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-262-26
    topic: history-262-26
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: false}
  - name: history-1915-35
    topic: history-1915-35
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-117-49
    topic: history-117-49
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
      - name: erp
        group: erp
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-668-18
    topic: history-668-18
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
  - name: history-1213-26
    topic: history-1213-26
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
      - name: erp
        group: erp
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-90-43
    topic: history-90-43
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
  - name: history-1255-41
    topic: history-1255-41
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: true}
  - name: history-187-61
    topic: history-187-61
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: false}
  - name: history-1596-56
    topic: history-1596-56
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - {name: erp, group: erp, checks_order: true}
  - name: history-1992-44
    topic: history-1992-44
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: false
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
      - name: erp
        group: erp
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
  - name: history-1162-40
    topic: history-1162-40
    format: headers
    receivers:
      - name: crm
        group: crm
        checks_order: true
        checkpoint: {sql: 'postgresql://tlsync@127.0.0.1:1/crm'}
