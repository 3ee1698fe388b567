"""No false gap through kills of the connector. Then it drops rows, and loses its offsets."""

import json
from collections import Counter
from types import SimpleNamespace

from tests.campaign.library import read_all
from tests.support.mariadb import MariaDb
from tests.support.pipeline import Pipeline
from tests.support.shop import TABLES, MariaDbShop, PostgresShop

KILLS = 10


def on_postgresql(folder, kafka, postgres):
    shop = PostgresShop(postgres)
    yield from trial("PostgreSQL", folder, kafka, shop, postgres)
    yield "The link between its transactions", _links(kafka, shop)


def on_mariadb(folder, kafka, postgres):
    with MariaDb(folder / "mariadb") as mariadb:
        yield from trial("MariaDB", folder, kafka, MariaDbShop(mariadb), postgres)


def trial(name, folder, kafka, shop, postgres):
    with Pipeline(folder, kafka, shop, postgres) as pipeline:
        pipeline.start().work_through_kills(KILLS)
        totals = sum((Counter(each["totals"]) for each in pipeline.transactions()), Counter())
        rows, copies = (pipeline.sidecar.metric(f"{n}_total") for n in ("changesets", "duplicates"))
        yield (
            f"{name}, {KILLS} kills",
            f"No gap. {totals['complete']:,} transactions complete and {totals['unchecked']}"
            f" unchecked, in {rows:,.0f} rows of which {copies:,.0f} are copies",
        )
        yield f"{name}, dropped rows", pipeline.lose_rows("items")["summary"]
        yield f"{name}, lost offsets", pipeline.lose_offsets("items")


def _links(kafka, shop):
    """How often the first LSN of a row's `sequence` is that of an END, as a link would need."""

    def events(name):
        messages = read_all(SimpleNamespace(kafka=kafka, name=name, partitions=3))
        return [json.loads(each.value())["payload"] for each in messages if each.value()]

    marks = events(f"{shop.name}.transaction")
    ends = {each["id"].partition(":")[2] for each in marks if each["status"] == "END"}
    rows = [e for table in TABLES for e in events(shop.topic(table)) if e["transaction"]]
    links = {(e["source"]["txId"], json.loads(e["source"]["sequence"])[0]) for e in rows}
    broken = [link for _, link in links if link not in ends]
    return (
        f"With no END lost, {len(broken)} of {len(links):,} links name none:"
        f" {broken.count(None)} are null"
    )
