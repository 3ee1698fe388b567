"""The two calls of the DataWorks API, on loopback, shaped as its SDK's models describe them."""

import json
from datetime import datetime, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Asia/Shanghai")
KEY, KEY_SECRET = "key-for-tests", "secret-for-tests"
NODES = {"project_id": 7, "merge": 30, "stream_check": 10, "load_check": 20}
HANG_UP = object()


class DataWorks(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.instances, self.logs, self.calls = [], {}, []
        self.page_size = None
        self.answer = lambda action, query: None  # May give a status, a body and headers instead.
        self.account = {
            "endpoint": f"http://127.0.0.1:{self.server_port}",
            "access_key_id": KEY,
            "access_key_secret": KEY_SECRET,
        }
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def add(self, day, status, *, node="merge", log="", started_ago=60, **fields):
        number = len(self.instances) + 1
        instance = {
            "Id": number,
            "TaskId": NODES[node],
            "Bizdate": round(datetime.combine(day, time(), ZONE).timestamp() * 1000),
            "Status": status,
            "RunNumber": 1,
            "TriggerRecurrence": "Normal",
            "WorkflowInstanceType": "Normal",
        }
        if status in ("Running", "Success", "Failure"):
            instance["StartedTime"] = round((datetime.now().timestamp() - started_ago) * 1000)
        self.instances.append(instance := instance | fields)
        self.logs[number] = log
        return instance

    def usual(self, action, query):
        if action == "GetTaskInstanceLog":
            return 200, {"TaskInstanceLog": self.logs[int(query["Id"])]}, {}
        own = [
            each
            for each in self.instances
            if each["Bizdate"] == int(query["Bizdate"])
            if each["TaskId"] in json.loads(query["TaskIds"])
        ]
        size, number = self.page_size or int(query["PageSize"]), int(query["PageNumber"])
        page = {"TotalCount": len(own), "TaskInstances": own[(number - 1) * size : number * size]}
        return 200, {"PagingInfo": page}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        query = dict(parse_qsl(f"{urlsplit(self.path).query}&{form}"))
        action = self.headers["x-acs-action"]
        self.server.calls.append(action)
        answer = self.server.answer(action, query) or self.server.usual(action, query)
        if f"Credential={KEY}," not in self.headers["Authorization"]:
            answer = 404, {"Code": "InvalidAccessKeyId.NotFound"}, {}
        if answer is HANG_UP:
            return
        status, body, headers = answer
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *arguments):
        pass
