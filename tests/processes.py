"""A pytest plugin, so that no test which starts a process can hang or depend on its parent.

The time limit itself is pytest-timeout's, set in pyproject.toml.
"""

import signal
from contextlib import suppress

import psutil
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """A script's background job ignores SIGINT, and every process that it starts inherits that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_SETMASK, ())


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer(settings):
    """The alarm rings only once, so kill the children that the test's clean-up would wait for."""
    started = yield
    if settings.method == "signal":
        fail = signal.getsignal(signal.SIGALRM)

        def kill_children_and_fail(*arguments):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            fail(*arguments)

        signal.signal(signal.SIGALRM, kill_children_and_fail)
    return started
