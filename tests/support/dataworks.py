"""The two calls of the DataWorks API, on loopback, shaped as its SDK's models describe them."""

import json
from datetime import datetime, time
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from tests.support.local_server import Handler, LocalServer

ZONE = ZoneInfo("Asia/Shanghai")
KEY, KEY_SECRET = "key-for-tests", "secret-for-tests"
NODES = {"project_id": 7, "merge": 30, "stream_check": 10, "load_check": 20}
HANG_UP = object()


class DataWorks(LocalServer):
    def __init__(self):
        super().__init__(_Handler)
        self.instances, self.logs, self.calls = [], {}, []
        self.page_size = None
        self.answer = lambda action, query: None  # May give a status, a body and headers instead.
        self.account = {
            "endpoint": self.url,
            "access_key_id": KEY,
            "access_key_secret": KEY_SECRET,
        }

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


class _Handler(Handler):
    def do_POST(self):
        form = self.read_body().decode()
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
        self.answer(status, data, headers)

    def do_GET(self):
        self.do_POST()
