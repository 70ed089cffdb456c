"""Ctrl-C, SIGTERM and a closed terminal all ask a run to stop, and never cut its clean-up short."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from prizm.runner.run import INTERRUPTED, Run


def stopping_on_signals(run: Run) -> AbstractContextManager[None]:
    return calling_on_signals(lambda: run.request_stop(INTERRUPTED))


@contextmanager
def calling_on_signals(react: Callable[[], None]) -> Iterator[None]:
    # A signal that is ignored already, as under `nohup`, stays so.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, lambda *_: react()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
