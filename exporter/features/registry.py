"""The one list of features. Each is called after those before it."""

from exporter.features.base import AnyFeature
from exporter.features.changes.feature import ChangeStatistics
from exporter.features.datastreams.feature import DataStreams
from exporter.features.dead_letters.feature import DeadLetters
from exporter.features.doctor.feature import Doctor
from exporter.features.incidents.feature import Incidents
from exporter.features.merges.feature import Merges
from exporter.features.repair.feature import Repair
from exporter.features.senders.feature import Senders
from exporter.features.senders.reports import SenderReports
from exporter.features.transactions.feature import Transactions
from exporter.features.vault.feature import Vault
from exporter.features.watermarks.feature import Watermarks
from exporter.metrics.catalogue import CORE_METRICS

FEATURES: tuple[AnyFeature, ...] = (
    ChangeStatistics,
    Transactions,
    Doctor,
    Watermarks,
    Merges,
    DeadLetters,
    Senders,
    SenderReports,
    DataStreams,
    Vault,
    Repair,
    Incidents,
)

# Every metric, for the manual and for the checks of alert rules and dashboards.
METRICS_BY_TITLE = CORE_METRICS | {each.title: each.metrics for each in FEATURES if each.metrics}
CATALOGUE = tuple(metric for metrics in METRICS_BY_TITLE.values() for metric in metrics)
