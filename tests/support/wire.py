"""Produces what no client library will: a record whose header's name is not UTF-8."""

import socket
import struct
import time


def send_with_header_name(topic, name, count):
    """Send `count` (at most 63) empty records to partition 0 of a cluster with one broker."""

    def small(number):
        return bytes([2 * number])  # A zigzag varint.

    null = b"\x01"
    rest = null + null + small(1) + small(len(name)) + name + null  # Key, value, one header.
    records = (b"\0\0" + small(index) + rest for index in range(count))
    now = int(time.time() * 1000)
    batch = struct.pack(">hiqqqhii", 0, count - 1, now, now, -1, -1, -1, count)
    batch += b"".join(small(len(record)) + record for record in records)
    batch = bytes(8) + _sized("i", struct.pack(">ibI", -1, 2, _crc32c(batch)) + batch)
    produce_v3 = struct.pack(">hhihhhii", 0, 3, 1, -1, -1, 1, 30_000, 1)
    request = produce_v3 + _sized("h", topic.name.encode()) + struct.pack(">ii", 1, 0)
    with socket.create_connection(("127.0.0.1", topic.kafka.brokers[1].port), 30) as broker:
        broker.sendall(_sized("i", request + _sized("i", batch)))
        broker.recv(1024)


def _sized(width, data):
    return struct.pack(f">{width}", len(data)) + data


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF
