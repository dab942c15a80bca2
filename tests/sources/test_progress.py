"""What someone who watches a long fit sees, and that they can stop it."""

import os
import select
import signal
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty", reason="needs a POSIX terminal")
termios = pytest.importorskip("termios")

SCRIPT = """
import itertools, signal, sys, time, numpy as np, linmod
from linmod.sources import progress

signal.signal(signal.SIGINT, signal.default_int_handler)
progress.DELAY = 0.05
batch = dict(zip("xy", np.random.default_rng(0).normal(size=(2, 200_000))))

def batches():
    for number in itertools.count() if sys.argv[1] == "endless" else range(6):
        if number == 3:
            print("reading", flush=True)
        time.sleep(0.06 * (number < 6))
        yield batch

try:
    print(linmod.lm("y ~ x", batches()).n)
except KeyboardInterrupt:
    print("stopped", linmod.lm("y ~ x", [batch]).n)
"""


def start(length, stderr):
    command = [sys.executable, "-c", SCRIPT, length]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)


def test_a_terminal_shows_a_bar():
    ours, theirs = pty.openpty()
    try:
        termios.tcsetwinsize(theirs, (24, 80))
        assert "1200000" in start("short", theirs).communicate(timeout=60)[0]
        assert select.select([ours], [], [], 5)[0]
        shown = os.read(ours, 1 << 16).decode()
    finally:
        os.close(ours)
        os.close(theirs)
    assert "Fitting" in shown
    assert " rows/s" in shown


def test_a_pipe_shows_nothing():
    assert start("short", subprocess.PIPE).communicate(timeout=60) == ("reading\n1200000\n", "")


def test_ctrl_c_stops_an_endless_fit():
    with start("endless", subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == "reading\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60) == ("stopped 200000\n", "")
        finally:
            process.kill()
