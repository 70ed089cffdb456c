"""Credentials that are valid nowhere. They are made at run time, so that none is committed."""

import base64
import random
import string


def generated(length, seed=0, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(f"{length}-{seed}").choices(alphabet, k=length))


def private_key(seed=0):
    body = base64.encodebytes(random.Random(seed).randbytes(600)).decode()
    label = "RSA PRIVATE" + " KEY"
    return f"-----BEGIN {label}-----\n{body}-----END {label}-----\n"


def github_token(seed=0):
    return "ghp_" + generated(36, seed)


def unfamiliar_token(seed=0):
    """Kingfisher knows this kind, and Prizm's own redaction does not."""
    return "dop_v1_" + generated(64, seed, "0123456789abcdef")
