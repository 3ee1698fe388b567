# Revision 7 is committed, 12 (after 9) and 13 wait, and crm is stopped by "tester".
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
  - name: orders
    topic: orders
    receivers:
      - {name: crm, group: crm}
