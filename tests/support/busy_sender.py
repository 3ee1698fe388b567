"""python -m tests.support.busy_sender TOPIC: sends from two threads until it is killed."""

import itertools
import os
import sys
import threading
import time

from confluent_kafka import Producer

from tlsync import Sender, Sidecar

config = {"bootstrap.servers": os.environ["KAFKA"], "enable.idempotence": True, "log_level": 2}
sidecar = Sidecar(os.environ["TLSYNC_URL"], token=os.environ["TLSYNC_TOKEN"])
sender = Sender(Producer(config), "shop", sidecar)


def send(has_key):
    for number in itertools.count():
        sender.send(sys.argv[1], b"order", f"customer {number % 500}" if has_key else None)
        if number == 50 and has_key:
            print("sending", flush=True)
        time.sleep(0.01)


threading.Thread(target=send, args=[False]).start()
send(True)
