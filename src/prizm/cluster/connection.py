"""A connection to Temporal for code that runs in threads, and the rule on who may be behind it."""

import asyncio
import ipaddress
import os
import re
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from prizm.errors import PrizmError, Stopped
from prizm.project.config import ClusterConfig
from prizm.records.redaction import learn_settings
from prizm.text import one_line

POLL_SECONDS = 0.1
CONNECT_SECONDS = 20
CLOSE_SECONDS = 5
# A cancellation reaches a worker in the answer to a heartbeat.
HEARTBEAT_SECONDS = 1
MOST_THREADS = 1024
PASSING = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.ABORTED,
    RPCStatusCode.INTERNAL,
    RPCStatusCode.UNKNOWN,
)
_CREDENTIAL_VARIABLE = r"TEMPORAL_(API_KEY|TLS_CLIENT_KEY_DATA|GRPC_META_.*)"


class Connection:
    def __init__(self, address: str, config: ClusterConfig, notice: Callable[[str], None]) -> None:
        self.address = address
        self.notice = notice
        settings = _settings(address)
        guarded = not (_is_loopback(address) or config.allow_unauthenticated)
        if guarded and settings == _without_credentials(settings):
            raise _open_to_all(address, "no API key or client certificate is configured for it")
        self._runtime = Runtime(
            telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None
        )
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(MOST_THREADS))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._serving: dict[Future[None], Worker] = {}
        self._unawaited: set[Future[Any]] = set()
        self._is_down = False
        try:
            self.client = self._connect(settings)
            if guarded and self._lets_in(_without_credentials(settings)):
                raise _open_to_all(address, "it answers without any credentials")
        except PrizmError:
            self.close()
            raise

    def _connect(self, settings: ClientConnectConfig) -> Client:
        async def connect() -> tuple[Client, bool]:
            client = await Client.connect(**settings, runtime=self._runtime)
            request = DescribeNamespaceRequest(namespace=client.namespace)
            found = await client.workflow_service.describe_namespace(request)
            return client, found.namespace_info.capabilities.standalone_activities

        try:
            client, is_able = self._soon(asyncio.wait_for(connect(), CONNECT_SECONDS)).result()
        except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
            # The library wraps the system's own words in several layers of its own.
            innermost = re.findall(r'message: "([^"]+)"', str(error)) or [str(error)]
            said = one_line(innermost[-1], 400) or "no answer"
            raise PrizmError(
                f"Cannot use the Temporal server at {self.address}: {said}",
                remedy="start it, or correct the address and TEMPORAL_* (see docs/cluster.md).",
            ) from None
        if not is_able:
            raise PrizmError(
                f"The Temporal server at {self.address} does not offer standalone activities.",
                remedy="use version 1.31 or later, with `activity.enableStandalone` on.",
            )
        return client

    def _lets_in(self, settings: ClientConnectConfig) -> bool:
        with suppress(PrizmError):
            return bool(self._connect(settings))
        return False

    def _soon[T](self, call: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def call[T](
        self, make: Callable[[], Coroutine[Any, Any, T]], should_stop: Callable[[], bool]
    ) -> T:
        """Waits out a server that is away, so `make` must be safe to repeat."""
        while True:
            future = self._soon(make())
            while not wait([future], POLL_SECONDS).done:
                if should_stop() and future.cancel():
                    raise Stopped
            try:
                result = future.result()
            except (RPCError, CancelledError) as error:
                if isinstance(error, RPCError) and error.status not in PASSING:
                    raise
                if not self._is_down:
                    self._is_down = True
                    self.notice(f"Waiting for the Temporal server at {self.address}.")
                if should_stop():
                    raise Stopped from None
                time.sleep(5 * POLL_SECONDS)
            else:
                self._is_down = False
                return result

    def send(self, call: Coroutine[Any, Any, Any]) -> None:
        """For a call whose failure something else makes up for."""
        future = self._soon(call)
        self._unawaited.add(future)
        future.add_done_callback(self._unawaited.discard)

    def serve(
        self, queue: str, function: Callable[..., Any], identity: str, at_once: int, polls: int = 1
    ) -> None:
        """Few polls, because a frozen machine still takes one activity for each."""

        async def make() -> Worker:
            return Worker(
                self.client,
                task_queue=queue,
                activities=[function],
                identity=identity,
                # Else the library hashes every module that is loaded.
                build_id="prizm",
                max_concurrent_activities=at_once,
                activity_task_poller_behavior=PollerBehaviorSimpleMaximum(polls),
                max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
            )

        worker = self._soon(make()).result()
        self._serving[self._soon(worker.run())] = worker

    def failure(self) -> PrizmError | None:
        """Why Temporal no longer hands this process any work, if so."""
        for serving in self._serving:
            if serving.done() and (error := serving.exception()):
                return self.refusal(error.__cause__ or error)
        return None

    def refusal(self, error: BaseException) -> PrizmError:
        return PrizmError(
            f"The Temporal server at {self.address} refused: {one_line(str(error), 400)}",
            remedy="check the server and this machine's credentials for it.",
        )

    def stop_serving(self) -> None:
        """Takes no more activities, and cancels those under way."""
        for worker in self._serving.values():
            self.send(worker.shutdown())

    def close(self) -> None:
        self.stop_serving()
        wait(self._unawaited.copy(), CLOSE_SECONDS)
        self._soon(_cancel_the_rest()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()


async def heartbeating[T](work: Callable[[], T], call_off: Callable[[], None] = lambda: None) -> T:
    """An activity's body. It runs in a thread, which a cancellation can only ask to stop."""
    running = asyncio.ensure_future(asyncio.to_thread(work))
    while not running.done():
        try:
            if not (await asyncio.wait([running], timeout=HEARTBEAT_SECONDS))[0]:
                activity.heartbeat()
        except asyncio.CancelledError:
            call_off()
    return running.result()


async def _cancel_the_rest() -> None:
    if rest := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in rest:
            task.cancel()
        await asyncio.wait(rest, timeout=POLL_SECONDS)


def _settings(address: str) -> ClientConnectConfig:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[1]) < 2**16:
        raise PrizmError(
            f"`{address}` is not a server's address.",
            remedy="give it as HOST:PORT, such as `--cluster localhost:7233`.",
        )
    try:
        settings = ClientConfig.load_client_connect_config()
    except (RuntimeError, ValueError, OSError) as error:
        raise PrizmError(
            f"Temporal's client configuration is not valid: {error}",
            remedy="correct temporal.toml or the TEMPORAL_* variables.",
        ) from None
    # Taken out, because with them an agent or a test could run commands on every worker.
    for name in [it for it in os.environ if re.fullmatch(_CREDENTIAL_VARIABLE, it)]:
        learn_settings(f"key='{os.environ.pop(name)}'", in_env_file=False)
    settings["target_host"] = address
    return settings


def _without_credentials(settings: ClientConnectConfig) -> ClientConnectConfig:
    bare = settings.copy()
    bare.pop("api_key", None)
    bare.pop("rpc_metadata", None)
    if isinstance(tls := bare.get("tls"), TLSConfig):
        bare["tls"] = replace(tls, client_cert=None, client_private_key=None)
    return bare


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def _open_to_all(address: str, why: str) -> PrizmError:
    return PrizmError(
        f"{address} is not on loopback, and {why}. "
        "Whoever can submit work to it can run commands on the workers.",
        remedy="make the server ask for credentials, or reach it through an SSH tunnel. On a "
        "network that you trust, set `allow_unauthenticated = true` under [cluster].",
    )
