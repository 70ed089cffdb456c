"""Puts mutual TLS in front of Temporal's development server, which has none of its own."""

import asyncio
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress


def _certificate(folder, name, *flags):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    files = ("-keyout", f"{name}.key", "-out", f"{name}.pem")
    request = ["openssl", "req", "-x509", "-subj", f"/CN={name}", *key, *files, *flags]
    subprocess.run(request, cwd=folder, check=True, capture_output=True)


@contextmanager
def behind_mutual_tls(server, folder):
    """Gives the port, and the variables with which a client gets through."""
    _certificate(folder, "ca", "-addext", "keyUsage=keyCertSign")
    signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    _certificate(folder, "member", *signed, "-addext", "subjectAltName=DNS:localhost")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "member.pem", folder / "member.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def pass_on(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(pass_on(reader, requests), pass_on(answers, writer))

    with asyncio.Runner() as runner:
        listener = runner.run(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield (
                listener.sockets[0].getsockname()[1],
                {
                    "TEMPORAL_TLS_SERVER_NAME": "localhost",
                    "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "ca.pem"),
                    "TEMPORAL_TLS_CLIENT_CERT_PATH": str(folder / "member.pem"),
                    "TEMPORAL_TLS_CLIENT_KEY_PATH": str(folder / "member.key"),
                },
            )
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            listener.close()
