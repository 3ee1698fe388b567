"""The address that alerts and dashboards link to."""

import socket

import pytest

from exporter.config import Config
from exporter.config.values import parse_external_url
from exporter.runtime.sidecar import Sidecar
from tests.support.ports import free_port
from tests.support.waiting import wait_for
from tests.support.web import request


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("https://tlsync.example.com", "https://tlsync.example.com"),
        (" HTTPS://ops.example.com/TLSync/ ", "https://ops.example.com/TLSync"),
        ("http://[::1]:19638/", "http://[::1]:19638"),
    ],
)
def test_it_is_read_as_people_type_it(typed, meant):
    assert parse_external_url(typed) == meant


@pytest.mark.parametrize(
    "typed",
    ["host:19638", "ftp://host", "http://", "http://u:secret@host", "http://h/?a", "http://h/$(x)"],
)
def test_what_a_link_or_a_command_could_not_hold_is_refused(typed):
    with pytest.raises(ValueError, match="such as https://"):
        parse_external_url(typed)


def config(tmp_path, **keys):
    own = {"listen": "127.0.0.1:0", "state": str(tmp_path / "state.db")}
    kafka = {"bootstrap.servers": f"127.0.0.1:{free_port()}"}
    return Config.model_validate(own | {"kafka": kafka, "streams": [{"name": "orders"}]} | keys)


def exports(sidecar, url):
    line = f'tlsync_url_info{{stream="orders",url="{url}"}} 1'
    return line in request(f"{sidecar.url}/metrics").text


def test_it_is_the_sidecars_own_address_until_a_reload_names_another(tmp_path):
    with Sidecar(config(tmp_path)) as sidecar:
        wait_for(lambda: exports(sidecar, sidecar.url))
        sidecar.reload(lambda: config(tmp_path, external_url="https://ops.example.com/tlsync/"))
        wait_for(lambda: exports(sidecar, "https://ops.example.com/tlsync"))


def test_an_advertised_address_stands_in(tmp_path):
    with Sidecar(config(tmp_path, advertise=":19999")) as sidecar:
        wait_for(lambda: exports(sidecar, f"http://{socket.gethostname()}:19999"))
