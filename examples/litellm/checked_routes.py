"""Closes the routes of LiteLLM that take text to a model without showing it to a guardrail.

Token counting, embeddings, files and the pass-throughs to providers are among them. config.yaml loads this file as a
callback, so keep the two in one folder.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from litellm.integrations.custom_logger import CustomLogger  # type: ignore[import-not-found]
from litellm.proxy.proxy_server import app  # type: ignore[import-not-found]
from starlette.responses import JSONResponse  # type: ignore[import-not-found]

Application = Callable[[dict[str, Any], Any, Any], Awaitable[None]]

CHECKED_ROUTES = {"/v1/chat/completions", "/chat/completions", "/v1/messages", "/v1/responses", "/responses"}
# These show or manage LiteLLM itself. Add the others that you use.
ADMINISTRATION = {"health", "metrics", "model", "key", "team", "user", "organization", "budget", "spend", "global"}
INTERFACE = {"ui", "login", "sso", "litellm-asset-prefix"}
OTHER_ROUTES = {"/models", "/v1/models", "/v2/login"}


def is_open(scope: dict[str, Any]) -> bool:
    if scope["type"] != "http":
        return bool(scope["type"] == "lifespan")
    path: str = scope["path"]
    if path in CHECKED_ROUTES:
        return bool(scope["method"] in ("POST", "OPTIONS"))
    first, _, rest = path.removeprefix("/").partition("/")
    # LiteLLM takes any first segment for a provider's name if /v1/ follows, as in /NAME/v1/files.
    return path in OTHER_ROUTES or (first in ADMINISTRATION | INTERFACE and not rest.startswith("v1/"))


def only_open_routes(inner: Application) -> Application:
    async def serve(scope: dict[str, Any], receive: Any, send: Any) -> None:
        if is_open(scope):
            await inner(scope, receive, send)
            return
        error = {"type": "not_found_error", "message": "This route is closed, since no guardrail sees its text."}
        await JSONResponse({"type": "error", "error": error}, status_code=404)(scope, receive, send)

    return serve


# LiteLLM reads its configuration after the application has started, when `add_middleware` is no longer allowed.
app.router.middleware_stack = only_open_routes(app.router.middleware_stack)
callback = CustomLogger()
