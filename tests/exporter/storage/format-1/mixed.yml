# One stream of each kind. tests/test_released_surface.py runs a sidecar on it.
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
  - name: resent
    topic: resent
    receivers:
      - {name: crm, group: crm}
  - name: shop
    topic: shop
    format: debezium
    receivers:
      - name: warehouse
        group: warehouse
        full_load:
          tables: [shop.public.orders, shop.public.items, shop.public.users]
      - name: lake
        group: lake
        full_load: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: 'SELECT name, done FROM loads'}
      - name: mart
        group: mart
        full_load: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: 'SELECT name, done FROM loads'}
  - name: garbled
    topic: garbled
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: false}
      - {name: erp, group: erp, checks_order: false}
  - name: sales
    url: ws://127.0.0.1:1/services/v2/stream/sales
    receivers:
      - {name: crm}
      - name: placed
        position: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: SELECT pos FROM progress}
      - name: lost
        position: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: SELECT pos FROM progress}
      - name: unreadable
        position: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: SELECT pos FROM progress}
jobs:
  - name: nightly
    stream: shop
    receiver: warehouse
    zone: UTC
    deadline: 06:00
    dataworks: {project_id: 1, merge: 2}
  - {name: hourly, stream: shop, receiver: lake, zone: UTC, deadline: '23:00'}
dataworks: {endpoint: 'http://127.0.0.1:1', access_key_id: example, access_key_secret: example}
metrics: {kafka_exporter: true}
