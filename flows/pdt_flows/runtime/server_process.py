"""Run Prefect's server on a socket that the parent has opened, whose number is the argument."""

import socket
import sys

from pdt_flows.runtime.gate import gated
from pdt_flows.runtime.tuning import uncollected

if __name__ == "__main__":
    with uncollected():
        import uvicorn
        from prefect.server.api.server import create_app

        app = gated(create_app())
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on"))
    server.run([socket.socket(fileno=int(sys.argv[1]))])
