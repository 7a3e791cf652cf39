import pytest

from monai_ssl.engines import ProgressTracker


def test_progress_follows_a_budget_in_minutes(monkeypatch):
    now = [100.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    tracker = ProgressTracker(steps=5, minutes=1)
    now[0] += 10
    tracker.reserved_seconds = 10
    tracker.start()
    while not tracker.is_done:
        now[0] += 1
        tracker.advance_step()
        assert tracker.progress == pytest.approx(min(1, tracker.step / 40))
    assert tracker.step in (40, 41)
