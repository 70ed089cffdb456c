"""Times as a person reads them."""

import time


def clock_time(timestamp: float) -> str:
    return time.strftime("%a %H:%M:%S", time.localtime(timestamp))


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    )
