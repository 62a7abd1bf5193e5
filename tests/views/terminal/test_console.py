import io
import sys

from tabthink.views.terminal.console import say, tolerate_any_encoding


def test_output_in_windows_1252_keeps_what_it_can_and_spells_out_the_rest(monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252"))
    tolerate_any_encoding()
    say("é ✓ ✗ ██ 東")
    assert written.getvalue().decode("cp1252") == "é + x ## \\u6771\n"
