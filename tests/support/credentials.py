"""Credentials that are valid nowhere. They are made at run time, so that none is committed."""

import random
import string
import subprocess
from functools import cache


def generated(length, seed=0, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(f"{length}-{seed}").choices(alphabet, k=length))


@cache
def private_key(number=0):
    """A real one, since Kingfisher passes over a key that does not parse."""
    return subprocess.check_output(["openssl", "genrsa", "1024"], text=True)


def github_token(seed=0):
    return "ghp_" + generated(36, seed)


def unfamiliar_token(seed=0):
    """Kingfisher knows this kind, and Prizm's own redaction does not."""
    return "dop_v1_" + generated(64, seed, "0123456789abcdef")
