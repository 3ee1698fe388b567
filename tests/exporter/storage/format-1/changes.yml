# Database changes with copies, late events, schema changes and full loads; watermarks, one of
# them vouched for; merges with their runs, clues and budget of calls.
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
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
  - name: busy
    topic: busy
    format: debezium
    watermark: {idle_after: 1m}
    receivers:
      - {name: crm, group: crm}
  - name: misread
    topic: misread
    format: debezium
    receivers:
      - {name: crm, group: crm}
  - name: garbled
    topic: garbled
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: false}
      - {name: erp, group: erp, checks_order: false}
jobs:
  - name: nightly
    stream: shop
    receiver: warehouse
    zone: UTC
    deadline: 06:00
    dataworks: {project_id: 1, merge: 2}
  - {name: hourly, stream: shop, receiver: lake, zone: UTC, deadline: '23:00'}
dataworks: {endpoint: 'http://127.0.0.1:1', access_key_id: example, access_key_secret: example}
