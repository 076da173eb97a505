"""What someone who sits at a terminal sees: progress, the time left, and Ctrl-C."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import subprocess
import termios
import threading

import pytest
from harness import QUIRKS, assert_matches_model
from operating import Store
from servers import wait_for
from stores import WEEKS, Dump, folders, from_an_open_pipe, in_background, paste

pytest_plugins = ["servers"]

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


class Terminal:
    """A process that is started with its `options` has it as its controlling terminal."""

    def __init__(self):
        self.keyboard, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (24, 80))
        self.options = {"stderr": self.device, "start_new_session": True, "preexec_fn": self.control}
        self.options["env"], self.received = {"TERM": "xterm"}, bytearray()
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def control(self):
        fcntl.ioctl(self.device, termios.TIOCSCTTY, 0)
        # A shell starts its background jobs, perhaps these tests too, with this signal ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def read(self):
        with contextlib.suppress(OSError):
            while more := os.read(self.keyboard, 4096):
                self.received += more

    @property
    def shown(self):
        return self.received.decode(errors="replace")

    def progress_lines(self):
        """Those that have been drawn whole."""
        lines = re.split(r"[\r\n]", re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.shown))
        return [line.rstrip() for line in lines[:-1] if re.match(r"\S*\s+\d+% ", line)]

    def interrupt(self, process):
        """Presses Ctrl-C, and returns all that was shown."""
        os.write(self.keyboard, b"\x03")
        assert process.wait(timeout=60) == -signal.SIGINT, self.shown
        os.write(self.device, b"$ ")
        wait_for(lambda: self.shown.endswith("$ "), "the last output")
        assert self.shown.rfind(SHOW_CURSOR) >= self.shown.rfind(HIDE_CURSOR)
        return self.shown


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.device)
    terminal.reader.join()
    os.close(terminal.keyboard)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "a store")


@contextlib.contextmanager
def without_a_worker(store, broker, **options):
    """A release that is half done, and whose other jobs nobody takes."""
    broker.delete_queues()
    store("partition", QUIRKS)
    store("finalise", "--set", "main")
    with in_background(store, "resume", "--amqp", broker.url, **options) as process:
        wait_for(broker.ready, "a job")
        yield process


def test_ctrl_c_prints_the_command_that_goes_on(store, broker, terminal):
    with without_a_worker(store, broker, **terminal.options) as process:
        wait_for(terminal.progress_lines, "the progress line")
        shown = terminal.interrupt(process)
    assert store.status()["state"] == "unfinished"
    paste(re.sub(r" --amqp \S+", "", shown), "resume")
    assert_matches_model(QUIRKS, store.published)


def test_ctrl_c_says_that_a_pipe_is_needed_again(store, terminal):
    with from_an_open_pipe(store, **terminal.options) as process:
        assert re.search(r"pipe|same command", terminal.interrupt(process).rpartition("^C")[2], re.IGNORECASE)


def test_ctrl_c_at_a_question_deletes_nothing_and_gives_the_terminal_back(store, terminal):
    for week in WEEKS[:2]:
        Dump(week).release(store.named(week))
    modes = termios.tcgetattr(terminal.device)
    with in_background(store, "prune", "--keep", 1, stdin=terminal.device, **terminal.options) as process:
        wait_for(lambda: "[y/N]" in terminal.shown, "the question")
        terminal.interrupt(process)
    assert termios.tcgetattr(terminal.device) == modes and folders(store) == set(WEEKS[:2])


def test_a_terminal_gets_a_progress_bar_and_a_pipe_only_the_summary(store, terminal):
    options = terminal.options | {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with in_background(store, "release", "-", **options) as process:
        # More than is read before the plan is made. The run then waits for the rest.
        process.stdin.write(b'{"id":"Q1"}\n' + b" " * 2_000_000)
        process.stdin.flush()
        assert re.match(r"[█░]{16} +\d+% .*B/s, .* left", wait_for(terminal.progress_lines, "the progress line")[0])
        summary, _ = process.communicate()
    assert summary.startswith(b"Released") and b"\x1b" not in summary


def test_the_progress_line_fits_80_columns(store, broker, terminal):
    with without_a_worker(store, broker, **terminal.options):
        for line in wait_for(terminal.progress_lines, "the progress line"):
            assert len(line) <= 80, line


def test_there_is_no_time_left_while_nobody_works(store, broker):
    with without_a_worker(store, broker):
        wait_for(lambda: store.status()["state"] == "running", "a heartbeat")
        status = store.status()
        assert status["progress"] > 0 and status["seconds_left"] is None
        assert "Time left" not in store("status").stdout
    wait_for(lambda: store.status()["state"] == "unfinished", "the coordinator to be missed")
    assert "Time left" not in store("status").stdout


def test_there_is_a_time_left_while_a_release_has_its_own_workers(store, tmp_path):
    # With so many chunks it is far from its end when it is held still.
    source = Dump(entities=2000).write(tmp_path)
    with in_background(store, "release", source, "--chunk-size", "200B", "--threads", 1) as process:
        wait_for(lambda: all((store.work / "state" / name).exists() for name in ("heartbeat", "partition-3")), "work")
        process.send_signal(signal.SIGSTOP)
        assert store.status()["seconds_left"] > 0 and "Time left" in store("status").stdout
