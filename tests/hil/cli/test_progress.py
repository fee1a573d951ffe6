import sys

from hil.cli import progress


def shown(monkeypatch, capsys, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    now = 0.0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    with progress.progress_line() as show:
        for now in (0.0, 0.01, 1.0, 6.0):
            show(f"at {now:g}")
    return capsys.readouterr().err


def test_a_log_gets_a_line_now_and_then(monkeypatch, capsys):
    assert shown(monkeypatch, capsys, terminal=False) == "at 0\nat 6\n"


def test_a_terminals_line_is_rewritten_and_then_cleared(monkeypatch, capsys):
    assert shown(monkeypatch, capsys, terminal=True) == "\rat 0\x1b[K\rat 1\x1b[K\rat 6\x1b[K\r\x1b[K"
