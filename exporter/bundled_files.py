"""The files that `tlsync init` writes, in the repository's layout so relative paths still work.

The build reads this module to put them in the wheel, so it imports nothing of the project.
"""

from pathlib import Path

PATTERNS = (
    "alerts/*.yml",
    "alerts/rules/*.yml",
    "dashboards/*.json",
    "dashboards/provisioning/*/*.yml",
    "deploy/compose/*.yml",
    "deploy/compose/.gitignore",
    "deploy/examples/*.yml",
    "deploy/systemd/*.rules",
    "deploy/systemd/*.service",
    "docs/**/*.md",
    "docs/images/*.png",
)
IN_WHEEL = "exporter/bundled-files"


def files() -> dict[str, Path]:
    """Map each relative path to its source: in the wheel, or in an editable install's checkout."""
    top = Path(__file__).parents[1]
    root = top / IN_WHEEL if (top / IN_WHEEL).is_dir() else top
    found = sorted(path for pattern in PATTERNS for path in root.glob(pattern))
    return {path.relative_to(root).as_posix(): path for path in found}
