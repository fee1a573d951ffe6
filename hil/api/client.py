"""Operates a running rig. The `hil` command does so through this too."""

import contextlib
import http.client
import ipaddress
import json
import os
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from hil import folders
from hil.errors import Failure, Mistake

PATIENCE = 120.0
Answer = dict[str, Any]


class Client:
    """A refusal raises Mistake if the request was wrong, and Failure if the rig could not meet it."""

    def __init__(self, data: Path | str | None = None, *, url: str | None = None, token: str | None = None) -> None:
        """A rig on this machine is found through its data folder, and with none, if it is the only one running.

        `url` and `token` default to HIL_URL and HIL_TOKEN. SSL_CERT_FILE names a certificate to trust.
        """
        self._token = token or os.environ.get("HIL_TOKEN")
        self._tls: ssl.SSLContext | None = None
        self.folder: Path | None = None
        if url := url or (None if data else os.environ.get("HIL_URL")):
            self.url = _checked(url)
        else:
            self.folder, facts = _running(Path(data) if data else None)
            self.url = facts["url"]
            if "certificate" in facts:
                # It is the very certificate that the rig serves, whatever names it has and whoever signed it.
                self._tls = ssl.create_default_context(cadata=facts["certificate"])
                self._tls.check_hostname, self._tls.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN

    @property
    def token(self) -> str | None:
        """The one that was given, or else the owner's, for whoever may read that."""
        with contextlib.suppress(PermissionError, FileNotFoundError):
            if self.folder and not self._token:
                return (self.folder / folders.TOKEN).read_text().strip()
        return self._token

    def status(self) -> Answer:
        return self.get("/status")

    def read(self, name: str) -> float | None:
        """A signal's value. None while it is bad, or the rig does not scan."""
        status = self.status()
        if name not in status["signals"]:
            raise Mistake(f"there is no signal {name!r}.")
        return None if status["stale"] else status["signals"][name]["value"]

    def set(self, name: str, value: float) -> Answer:
        return self.command("set", name=name, value=value)

    def arm(self, group: str | None = None) -> Answer:
        return self.command("arm", group=group)

    def disarm(self, group: str | None = None) -> Answer:
        return self.command("disarm", group=group)

    def reset(self, group: str | None = None) -> Answer:
        return self.command("reset", group=group)

    def command(self, command: str, /, **arguments: Any) -> Answer:
        """Any command of the API's description, such as `command("mode", loop="heat", mode="manual")`."""
        with self._response("POST", f"/{command}", json.dumps(arguments)) as response:
            return json.load(response)

    def get(self, path: str, /, **query: Any) -> Answer:
        with self._response("GET", f"{path}?{urlencode(query, doseq=True)}") as response:
            return json.load(response)

    def stream(self, every: float = 0.25) -> Iterator[tuple[str, Answer]]:
        """("status", ...) at each interval, and ("event", ...) for each that happens, until the run ends."""
        with self._response("GET", f"/stream?every={every}", patience=PATIENCE + every) as response:
            kind = ""
            for line in response:
                field, _, text = line.decode().partition(": ")
                if field == "event":
                    kind = text.strip()
                elif field == "data":
                    yield kind, json.loads(text)

    @contextlib.contextmanager
    def _response(
        self, method: str, path: str, body: str | None = None, patience: float = PATIENCE
    ) -> Iterator[http.client.HTTPResponse]:
        scheme, _, place = self.url.partition("://")
        connection = (
            http.client.HTTPSConnection(place, timeout=patience, context=self._tls)
            if scheme == "https"
            else http.client.HTTPConnection(place, timeout=patience)
        )
        token = (self.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Mistake("the token has characters that no token has.")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            connection.request(method, path, body, headers)
            if (response := connection.getresponse()).status != http.HTTPStatus.OK:
                kind = Mistake if response.status in (404, 413, 422) else Failure
                raise kind(*json.load(response).get("errors", [response.reason]))
            yield response
        except ssl.SSLCertVerificationError as error:
            raise Failure(f"{self.url} is not trusted: {error.verify_message}. See SSL_CERT_FILE.") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Failure(f"the rig at {self.url} does not answer: {error}") from None
        finally:
            connection.close()


def _running(data: Path | None) -> tuple[Path, Answer]:
    places = [data] if data else folders.all_defaults()
    found = [(folder, facts) for folder in places for facts in folders.running(folder).values()]
    if not found:
        hint = "" if data else " If it was started with --data, give the same here."
        raise Failure(f"no rig is running from {data or folders.root()}.{hint}")
    if len(found) > 1:
        names = " or ".join(f"--data {folder} ({facts['mode']})" for folder, facts in found)
        shared = " Start each with a folder of its own." * (len(dict(found)) < len(found))
        raise Mistake(f"several rigs are running. Say which, with {names}.{shared}")
    return found[0]


def _checked(url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip())
        host = (parts.hostname or "") if parts.port != 0 and not parts.path.strip("/") else ""
        is_local = parts.scheme == "http" and (host == "localhost" or ipaddress.ip_address(host).is_loopback)
        if host and (parts.scheme == "https" or is_local):
            return f"{parts.scheme}://{parts.netloc}"
    raise Mistake(f"{url!r} is not a rig's URL. Write https://HOST:PORT. Plain http is for loopback only.")
