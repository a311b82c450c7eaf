"""A program that a row started. Its output goes to files, so nothing waits for a pipe."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

from suite.rows import Failed, Skipped

# With this exit status a program says that it cannot run, and its last line of output says why.
CANNOT_RUN = 77
LOGGED_BYTES = 1 << 17


def shortened(text: str) -> str:
    half = LOGGED_BYTES // 2
    return text if len(text) <= LOGGED_BYTES else f"{text[:half]}\n[...]\n{text[-half:]}"


class Process:
    def __init__(self, words: list[str], env: dict[str, str], files: Path, deadline: float) -> None:
        self.words, self.deadline = words, deadline
        self.files = files.with_suffix(".out"), files.with_suffix(".err")
        self.returncode: int | None = None
        with self.files[0].open("w") as out, self.files[1].open("w") as err:
            try:
                self.child = subprocess.Popen(
                    words,
                    env=env,
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=err,
                    preexec_fn=os.setpgrp,
                )
            except OSError as error:
                raise Failed(f"cannot run {words[0]}: {error.strerror}") from None

    @property
    def stdout(self) -> str:
        return self.files[0].read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self.files[1].read_text(errors="replace")

    def last_words(self) -> str:
        """Its last line; or that of a Python exception, which advice may follow."""
        said = self.stderr.strip() or self.stdout.strip()
        raised: list[str] = re.findall(r"^[\w.]+Error: .*", said, re.MULTILINE)
        return raised[-1] if raised else said.rpartition("\n")[2]

    def has_ended(self) -> bool:
        """It is not reaped, so its id still names its group and no other when `end` comes."""
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        if self.returncode is None and (found := os.waitid(os.P_PID, self.child.pid, flags)):
            self.returncode = found.si_status * (1 if found.si_code == os.CLD_EXITED else -1)
        return self.returncode is not None

    def pause(self) -> None:
        if time.monotonic() > self.deadline:
            raise Failed("timed out")
        time.sleep(0.005)

    def says(self, pattern: str) -> re.Match[str]:
        """Waits for its output to match."""
        while True:
            ended = self.has_ended()
            if found := re.search(pattern, self.stdout + self.stderr, re.MULTILINE):
                return found
            if ended:
                self.finish()
                raise Failed(f"it never said '{pattern}': {self.last_words()}")
            self.pause()

    def release(self) -> None:
        """Closes its input, for which our programs wait."""
        if self.child.stdin:
            self.child.stdin.close()

    def finish(self, status: int | None = 0) -> "Process":
        """Waits for its end, and checks the exit status unless `status` is None."""
        self.release()
        while not self.has_ended():
            self.pause()
        if self.returncode == CANNOT_RUN:
            raise Skipped(self.stdout.strip().rpartition("\n")[2] or self.last_words())
        if status not in (None, self.returncode):
            raise Failed(f"exit status {self.returncode}: {self.last_words()}")
        return self

    def end(self) -> None:
        """Kills it and its children."""
        if self.child.returncode is None:
            self.has_ended()
            self.release()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
            # A process that is stuck in the driver may never go.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.child.wait(5)

    def transcript(self) -> str:
        ending = "was ended" if self.returncode is None else f"exit status {self.returncode}"
        said = shortened(self.stdout) + shortened(self.stderr)
        return f"$ {shlex.join(self.words)}\n{said}[{ending}]\n"
