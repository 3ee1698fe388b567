# Data streams with a saved position and a description, receivers that are placed, lost or rivals,
# and a connection that was given up.
kafka: {bootstrap.servers: '127.0.0.1:1'}
streams:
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
  - name: halted
    url: ws://127.0.0.1:1/services/v2/stream/halted
    receivers:
      - name: crm
        position: {sql: 'postgresql://tlsync@127.0.0.1:1/crm', query: SELECT pos FROM progress}
