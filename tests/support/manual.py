"""The programs in the manual, which the tests run as they stand."""

import os
import re
import sys

from tests.support import ROOT
from tests.support.sidecar import TOKEN

VECTORS = ROOT / "examples/headers-vectors.csv"


def code_blocks(page, language="python"):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def command_of(page, index, group):
    """Only the names of the topic and the group change, since a broker may be shared."""
    program = code_blocks(page)[index]
    program = re.sub(r'(send\(|subscribe\(\[)"orders"', rf"\1{group.topic.name!r}", program)
    return [sys.executable, "-c", program.replace('id": "crm"', f'id": {group.name!r}')]


def environment(kafka, sidecar, **more):
    own = {"KAFKA": kafka.bootstrap, "TLSYNC_URL": sidecar.url, "TLSYNC_TOKEN": TOKEN}
    return os.environ | own | more
