"""What our server adds to Prefect's login: it turns other sites away, and signs a browser in."""

import os
from typing import Any

ORIGINS_SETTING = "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"
SIGN_IN_PATH = "/sign-in"
# The login is the link's fragment, which no request carries. Prefect's UI looks for it here.
SIGN_IN_PAGE = """<!doctype html><script>
localStorage.setItem("prefect-password", location.hash.slice(1));
location.replace("/");
</script>"""


def gated(app: Any) -> Any:
    """CORS alone only hides answers from other sites, and does not apply to websockets."""
    from starlette.datastructures import Headers
    from starlette.responses import HTMLResponse, PlainTextResponse

    origins = [None, *os.environ[ORIGINS_SETTING].split(",")]

    async def gate(scope: Any, receive: Any, send: Any) -> None:
        answer = app
        if scope["type"] != "lifespan" and Headers(scope=scope).get("origin") not in origins:
            answer = PlainTextResponse("Requests from other sites are refused.", 403)
        elif scope.get("path") == SIGN_IN_PATH:
            answer = HTMLResponse(SIGN_IN_PAGE)
        await answer(scope, receive, send)

    return gate
