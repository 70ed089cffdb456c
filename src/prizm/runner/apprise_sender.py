"""A program that sends one notification, so that a service which hangs can be given up on."""

import json
import os
import sys

lazy import apprise

URL_VARIABLE = "PRIZM_NOTIFY_URL"
UNKNOWN_URL = 64


def main() -> int:
    message, services = json.load(sys.stdin.buffer), apprise.Apprise()
    if not services.add(os.environ[URL_VARIABLE]):
        return UNKNOWN_URL
    sent = services.notify(
        title=message["title"],
        body=message["body"],
        notify_type=apprise.NotifyType.SUCCESS if message["good"] else apprise.NotifyType.WARNING,
        # Declared, so that apprise escapes it for services that take HTML or Markdown.
        body_format=apprise.NotifyFormat.TEXT,
    )
    return 0 if sent else 1


if __name__ == "__main__":
    sys.exit(main())
