"""How Google's clients are opened, how long they retry, and what their errors mean to a user."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from imread_benchmark.core.errors import InputError

ENDPOINT = "IMREAD_BENCHMARK_GOOGLE_ENDPOINT"
"""A server that stands in for Google's. With it, no credentials are looked for or sent."""
RETRY_SECONDS = "IMREAD_BENCHMARK_RETRY_SECONDS"
SCOPE = "https://www.googleapis.com/auth/cloud-platform"
LOG_IN = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"

_FIRST_WAIT_SHARE = 1 / 120


def require_clients() -> None:
    if not (
        find_spec("google") and find_spec("google.cloud") and find_spec("google.cloud.storage")
    ):
        message = "Google Cloud needs its client libraries, which are not installed"
        raise InputError(message, "in the clone, run: uv tool install '.[gcp]'")


def endpoint() -> str | None:
    return os.environ.get(ENDPOINT, "").rstrip("/") or None


def client_arguments() -> tuple[dict[str, Any], str | None]:
    """For any client; and the project that the credentials name."""
    require_clients()
    import google.auth
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import GoogleAuthError

    if address := endpoint():
        anonymous = AnonymousCredentials()  # type: ignore[no-untyped-call]
        return {"credentials": anonymous, "client_options": {"api_endpoint": address}}, None
    try:
        credentials, project = google.auth.default(scopes=[SCOPE])
    except GoogleAuthError as error:
        raise InputError(f"no Google Cloud credentials: {first_line(error)}", LOG_IN) from error
    return {"credentials": credentials}, project


def retry_seconds() -> float:
    text = os.environ.get(RETRY_SECONDS, "120")
    if not (text.replace(".", "", 1).isdecimal() and float(text) > 0):
        raise InputError(f"{RETRY_SECONDS} is '{text}'", "give a number of seconds")
    return float(text)


def retry_policy(also: Callable[[Exception], bool] = lambda _: False) -> Any:
    """The storage client's: 408, 429, 5xx and lost connections, with a growing wait."""
    from google.api_core.retry import Retry
    from google.cloud.storage.retry import DEFAULT_RETRY

    def is_temporary(error: Exception) -> bool:
        return also(error) or DEFAULT_RETRY._predicate(error)

    seconds = retry_seconds()
    first, longest = seconds * _FIRST_WAIT_SHARE, seconds / 4
    return Retry(predicate=is_temporary, initial=first, maximum=longest, timeout=seconds)


def client_errors() -> tuple[type[Exception], ...]:
    """All that the clients raise for what the service or the network does."""
    from http.client import HTTPException

    from google.api_core.exceptions import GoogleAPIError
    from google.auth.exceptions import GoogleAuthError
    from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
    from requests import RequestException
    from urllib3.exceptions import HTTPError

    network = (RequestException, HTTPError, HTTPException, ConnectionError)
    return (GoogleAPIError, GoogleAuthError, DataCorruption, InvalidResponse, *network)


def status_of(error: Exception) -> int | None:
    """401 also for credentials that could not be refreshed."""
    from google.auth.exceptions import GoogleAuthError, TransportError

    if isinstance(error, GoogleAuthError) and not isinstance(error, TransportError):
        return 401
    code = getattr(error, "code", None)
    return code or getattr(getattr(error, "response", None), "status_code", None)


def first_line(error: Exception) -> str:
    """The service's own words, without the request that the client puts around them."""
    error = getattr(error, "cause", None) or error  # of the last try
    response: Any = getattr(error, "response", None)
    try:
        text = str(response.json()["error"]["message"])
    except (AttributeError, ValueError, LookupError, TypeError, RuntimeError):
        text = getattr(error, "message", None) or str(error)
    return (text.strip().splitlines() or [type(error).__name__])[0][:300]
