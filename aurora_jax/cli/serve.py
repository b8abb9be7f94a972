"""`aurora-jax serve`."""

import gc
import importlib.util
import ipaddress
import logging
import os
import signal
import socket
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import FlagCreatePairsOff, arg

from aurora_jax.errors import AuroraError
from aurora_jax.pipeline import AuroraPipeline
from aurora_jax.serving import ForecastQueue, ServingLimits
from aurora_jax.serving.warnings_log import outside_requests
from aurora_jax.settings import check_count
from aurora_jax.weights.sources import DEFAULT_MODEL

logger = logging.getLogger(__name__)

TOKEN_VARIABLE = "AURORA_JAX_TOKEN"


def run(
    limits: ServingLimits,
    model: Annotated[str, arg(metavar="SOURCE")] = DEFAULT_MODEL,
    host: Annotated[str, arg(metavar="ADDRESS")] = "127.0.0.1",
    port: Annotated[int, arg(metavar="N")] = 8000,
    dtype: Literal["float32", "bfloat16"] = "float32",
    examples: Annotated[tuple[Path, ...], arg(metavar="FILE [FILE ...]")] = (),
    lazy: tuple[Literal["text", "effects"], ...] = (),
    no_token: FlagCreatePairsOff[bool] = False,
) -> None:
    """Serve forecasts over HTTP, at POST /v1/forecast. If AURORA_JAX_TOKEN is set, requests must give it.

    Args:
        model: mini-2 or mini, which ship with the package, a model folder or a Hub id.
        host: The address to listen on. One that other machines can reach needs a token, or --no-token.
        port: The port to listen on; 0 takes a free one.
        dtype: Of the weights and activations.
        examples: JSON requests to warm up for as well, such as those with another season for FlowState.
        lazy: Leave these out of the warm-up, for a quicker start. The first requests that need them then wait.
        no_token: Let anyone who can reach the address use the server.
    """
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise AuroraError("The server needs the extra `serve`: pip install 'aurora-jax[serve]'.")
    import uvicorn

    from aurora_jax.serving import json_format
    from aurora_jax.serving.app import create_app
    from aurora_jax.serving.arguments import check_arguments

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    requests = [check_arguments(json_format.decode(path.read_bytes())) for path in examples]
    package = logging.getLogger("aurora_jax")
    for handler in package.handlers:
        handler.addFilter(outside_requests)
    with (
        _bind(host, port, may_be_public=bool(token) or no_token) as listener,
        ForecastQueue(AuroraPipeline.from_pretrained(model, dtype=dtype), limits) as queue,
    ):
        logger.info("Warming up %s.", model)
        queue.warm_up(requests, text="text" not in lazy, effects="effects" not in lazy)
        server = uvicorn.Server(uvicorn.Config(create_app(queue, token), log_level="warning", server_header=False))
        gc.collect()
        gc.freeze()  # or each full collection would stall requests while it walks JAX's objects
        # uvicorn finishes the accepted requests, and then raises the signal again for this handler.
        signal.signal(signal.SIGTERM, server.handle_exit)
        listener.listen()
        logger.info("Ready on http://%s:%d.", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        package.setLevel(logging.WARNING)
        server.run([listener])


def _bind(host: str, port: int, may_be_public: bool) -> socket.socket:
    """A socket that does not listen yet, so that a port in use is an error before the warm-up."""
    check_count("--port", port, 65_535, least=0)
    family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not (may_be_public or ipaddress.ip_address(address[0]).is_loopback):
        raise AuroraError(f"Other machines can reach {host}. Set {TOKEN_VARIABLE}, or give --no-token.")
    listener = socket.socket(family, kind, protocol)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
    listener.bind(address)
    return listener
