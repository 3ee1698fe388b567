"""Invented logs of the nodes of a daily merge, each around the line that names its cause."""

SECRET, ROW = "c2VjcmV0LXRva2Vu", "Zhang-San-13800138000"
INSTANCE = "20260302001503123gx7ab9k2"
POSITION_MS = 1_772_377_200_000  # 2026-03-01 23:00 in Shanghai

_AROUND = (
    f"2026-03-02 00:15:03 INFO 任务开始 row={ROW}\n"
    f"Logview: http://logview.invalid/logview/?p=shop&i={INSTANCE}&token={SECRET}\n"
)
_WAIT, _FAILED = f"Wait instance {INSTANCE} to finish...", f"Run job failed,instance:{INSTANCE}"

LOGS = {
    name: f"{_AROUND}{lines}\n{_AROUND}"
    for name, lines in {
        "behind": f"数据当前点位时间: {POSITION_MS - 9000}\n数据当前点位时间: {POSITION_MS}",
        "base": f"{_WAIT}\n{_FAILED}\nODPS-0130071: Base table partition not exists.",
        "sql": f"{_WAIT}\n{_FAILED}\nODPS-0121095:Invalid arguments: '{ROW}' token={SECRET}",
        "flow": f"{_FAILED}\nODPS-0010000: Request rejected by flow control.",
        "long": f"{_WAIT}\n{_WAIT}",
        "other": "Killed",
    }.items()
}
