import pytest

from exporter.features.changes.feature import CHANGES
from tests.support.changes import BUILDERS, START_MS, canal, encode, row
from tests.support.message_topics import MessageTopics


def view_of(tmp_path, *values, format="canal"):
    with MessageTopics({"name": "s", "topic": "t", "format": format}, tmp_path) as topics:
        topics.send("t", *values)
        return topics.settle()


def test_each_row_of_a_message_counts_and_equal_ids_are_no_copies(tmp_path):
    view = view_of(
        tmp_path,
        canal(1, "INIT", rows=5),
        canal(2, rows=3),
        canal(2, "update", rows=2),
        canal(3, "ALTER"),
        canal(4, image=row(4, city="Bonn")),
        canal(5, "TRUNCATE"),
        encode({"type": "DELETE", "database": "shop", "table": "orders", "data": [row(1)]}),
        encode({"type": "MHEARTBEAT", "es": START_MS, "isDdl": False}),
    )
    counts = {each.op: each.count for each in view.operations if each.table == "shop.orders"}
    assert counts == {"snapshot": 5, "insert": 4, "update": 2, "ddl": 1, "truncate": 1, "delete": 1}
    assert (view.changesets, view.duplicates, view.invalid) == (7, 0, {})
    assert CHANGES.of(view).tables[0].schema_changes == 1


@pytest.mark.parametrize("other", BUILDERS)
def test_it_is_told_from_the_other_formats(tmp_path, other):
    assert CHANGES.of(view_of(tmp_path, BUILDERS[other](1))).looks_like == other
    (folder := tmp_path / "other").mkdir()
    assert CHANGES.of(view_of(folder, canal(1), format=other)).looks_like == "canal"
