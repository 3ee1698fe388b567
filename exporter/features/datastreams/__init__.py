"""GoldenGate Data Streams: its WebSocket, and what its REST interface says of a stream."""
