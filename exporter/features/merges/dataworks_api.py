"""The two calls to DataWorks, through its SDK. Importing the SDK takes a second and 60 MiB."""

import re
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

import msgspec
from alibabacloud_dataworks_public20240518 import models
from alibabacloud_dataworks_public20240518.client import Client
from alibabacloud_tea_openapi.utils_models import Config
from darabonba.policy.retry import RetryOptions

from exporter.config import DataWorks
from exporter.features.merges.instances import DataWorksError, TaskInstance

PAGE_SIZE = 500

_T = TypeVar("_T")


class DataWorksApi:
    """Each call blocks for its requests, and raises DataWorksError if one fails."""

    def __init__(self, account: DataWorks, charge_budget: Callable[[], None]) -> None:
        """`charge_budget` is called before each request, and forbids it by raising."""
        protocol, _, host = account.endpoint.partition("://")
        config = Config(
            access_key_id=account.access_key_id.get_secret_value(),
            access_key_secret=account.access_key_secret.get_secret_value(),
            endpoint=host,
            protocol=protocol,
            connect_timeout=5_000,
            read_timeout=20_000,
            # The SDK's retries would not be charged to the budget.
            retry_options=RetryOptions({"retryable": False}),
        )
        self._client, self._charge_budget = Client(config), charge_budget

    def instances(self, project: int, tasks: list[int], bizdate_ms: int) -> list[TaskInstance]:
        found: dict[int, TaskInstance] = {}
        for number in count(1):
            request = models.ListTaskInstancesRequest(
                project_id=project,
                project_env="Prod",
                task_ids=tasks,
                bizdate=bizdate_ms,
                page_number=number,
                page_size=PAGE_SIZE,
            )
            page = self._call(self._client.list_task_instances, request, _Listing).paging_info
            new = {each.id: each for each in page.task_instances if each.id not in found}
            found |= new
            if len(found) >= page.total_count:
                break
            if not new:  # Fail on a partial list: the latest run may be among the missing.
                raise DataWorksError(
                    f"DataWorks listed {len(found)} of {page.total_count} instances."
                )
        return list(found.values())

    def log(self, instance: TaskInstance) -> bytes:
        request = models.GetTaskInstanceLogRequest(id=instance.id, run_number=instance.run_number)
        text = self._call(self._client.get_task_instance_log, request, _Log).task_instance_log
        return text.encode(errors="replace")

    def _call(self, method: Callable[[Any], Any], request: object, kind: type[_T]) -> _T:
        self._charge_budget()
        try:
            return msgspec.convert(method(request).body.to_map(), kind)
        except Exception as error:  # The SDK has no common class for what it raises.
            raise _translate(error) from None


class _Page(msgspec.Struct, rename="pascal"):
    total_count: int
    task_instances: list[TaskInstance] = []


class _Listing(msgspec.Struct, rename="pascal"):
    paging_info: _Page


class _Log(msgspec.Struct, rename="pascal"):
    task_instance_log: str = ""


def _translate(error: Exception) -> DataWorksError:
    """Keeps only the error's status and code, since its message may quote a request or a log."""
    cause = getattr(error, "inner_exception", None) or error
    status, code = getattr(cause, "status_code", None), str(getattr(cause, "code", ""))
    if not status:
        if type(cause).__name__ == "RetryError":
            return DataWorksError("DataWorks cannot be reached. Check dataworks.endpoint.", True)
        return DataWorksError("The answer is not one of DataWorks. Check dataworks.endpoint.", True)
    detail = f"{status} {code}" if re.fullmatch(r"[\w.]{1,80}", code) and code != "None" else status
    if status == 429 or "throttl" in f"{code} {type(cause).__name__}".lower():
        return DataWorksError(f"DataWorks is throttling the calls ({detail}).", True)
    if status in (401, 403) or re.search("AccessKey|Signature", code):
        return DataWorksError(f"DataWorks refused the access key or its rights ({detail}).")
    return DataWorksError(f"DataWorks answered with an error ({detail}).")
