"""What the remote driver needs under ThreadSanitizer."""

import os

from harness import SANITIZER

if SANITIZER == "thread":
    # With an audit library, the loader sizes thread storage before it has seen the sanitizer's.
    os.environ["GLIBC_TUNABLES"] = "glibc.rtld.optional_static_tls=1048576"
    # Neither end joins its link's thread when the process exits.
    os.environ["TSAN_OPTIONS"] = os.environ.get("TSAN_OPTIONS", "") + ":report_thread_leaks=0"
