# Raw and discovered streams, and an unidentified loss that is the only ground of an open gap
# (unread). The file also holds a stream and a receiver that are no longer configured (retired),
# and a discovered stream that is no longer found (gone).
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
  - name: clicks
    topic: clicks
    format: raw
    receivers:
      - {name: crm, group: crm}
  - name: unread
    topic: unread
    format: headers
    receivers:
      - {name: crm, group: crm, checks_order: false}
  - name: stock
    topic: stock
    receivers:
      - {name: crm, group: crm}
discover:
  - {topics: .*}
