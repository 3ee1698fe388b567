"""The command asks either Kafka or a sidecar, and never ignores an option meant for the other."""

import pytest
from click.testing import CliRunner

from exporter.cli import main


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("--url http://127.0.0.1:1", "name the sidecar's STREAM"),
        ("orders --topic DATA_CHANGE", "Give either a sidecar's STREAM"),
        ("orders --outage 3d", "Give either a sidecar's STREAM"),
    ],
)
def test_options_for_both_are_refused(arguments, error):
    result = CliRunner().invoke(main, ["doctor", *arguments.split()])
    assert result.exit_code == 2
    assert error in result.output
