"""Run Prefect's server on a socket that the parent has opened, whose number is the argument."""

import gc
import socket
import sys

if __name__ == "__main__":
    # Importing the server builds millions of objects that all stay, so collecting only wastes time.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="error", lifespan="on"))
    gc.freeze()
    gc.enable()
    server.run([socket.socket(fileno=int(sys.argv[1]))])
