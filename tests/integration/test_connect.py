"""Debezium's source and sink in Kafka Connect. `make debezium-campaign` is the long form."""

from tests.support.pipeline import Pipeline
from tests.support.shop import PostgresShop


def test_a_killed_connector_is_no_gap_and_dropped_rows_are_named_and_loaded_again(
    kafka, postgres, tmp_path
):
    with Pipeline(tmp_path, kafka, PostgresShop(postgres), postgres) as pipeline:
        pipeline.start().work_through_kills(1)
        totals = [each["totals"] for each in pipeline.transactions()]
        assert all(each["complete"] > 20 and not each["unchecked"] for each in totals), totals

        gap = pipeline.lose_rows("orders")

    (transaction,) = gap["lost"]["transactions"]
    assert f"2 rows of public.orders in transaction {transaction} never reached" in gap["summary"]
