"""Pinning the certificate of an OPC UA server."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hil.cli.options import Json, aligned, answer, tell
from hil.cli.probe import DeviceKeys, DeviceName, RigOrUrl
from hil.errors import Failure, Mistake
from hil.text import printable

if TYPE_CHECKING:
    from drivers.opcua.settings import Settings


def trust(
    rig_or_url: RigOrUrl,
    fingerprint: Annotated[
        str | None,
        typer.Option(metavar="HEX", help="Pin it only if its SHA-256 fingerprint, or SHA-1 thumbprint, is this."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Pin it in place of another certificate.")] = False,
    device: DeviceName = None,
    overrides: DeviceKeys = None,
    as_json: Json = False,
) -> None:
    """Show an OPC UA server's certificate, and pin it as the only one that the server may have."""
    from drivers.opcua.certificates import CLIENT, Identity
    from drivers.opcua.settings import Settings, fingerprint_digits
    from hil.rig.target import targets

    servers = {
        name: (target.device, target.timeout)
        for name, target in targets(rig_or_url, device, overrides or ()).items()
        if isinstance(target.device, Settings) and target.device.secure
    }
    if not servers:
        raise Mistake(f'{rig_or_url}: only an opc.tcp:// device has a certificate, and not with security = "none".')
    expected = None if fingerprint is None else fingerprint_digits(fingerprint)
    if expected is not None and (len(expected) not in (40, 64) or expected.strip("0123456789abcdef")):
        raise Mistake("--fingerprint: write the 64 hexadecimal digits of SHA-256, or the 40 of SHA-1.")
    if expected and len(servers) > 1:
        raise Mistake(f"--fingerprint is one server's. Choose it with --device: {', '.join(servers)}.")
    try:
        ours = Identity.of(CLIENT)
    except ValueError as error:
        raise Failure(f"{error}.") from None
    pinned = {name: _pin(*server, expected, replace, as_json) for name, server in servers.items()}
    client = {"certificate": str(ours.file), "sha256": ours.fingerprint}
    lines = ["The server must trust us too. Add this certificate to its trusted clients:", *_lines(client)]
    answer(as_json, {"servers": pinned, "client": client}, lines)


def _pin(settings: "Settings", timeout: float, expected: str | None, replace: bool, as_json: bool) -> dict[str, Any]:
    import asyncio

    from cryptography import x509

    from drivers.device import LinkError
    from drivers.opcua import certificates
    from drivers.opcua.channel import certificate_of, discover, offered

    try:
        certificate = certificate_of(offered(settings, asyncio.run(discover(settings, timeout))))
    except LinkError as error:
        raise Failure(f"{error}.") from None
    parsed, server = x509.load_der_x509_certificate(certificate), settings.endpoint
    facts = {
        "subject": parsed.subject.rfc4514_string(),
        "valid": f"{parsed.not_valid_before_utc:%Y-%m-%d} to {parsed.not_valid_after_utc:%Y-%m-%d}",
        **{algorithm: certificates.fingerprint(certificate, algorithm) for algorithm in ("sha256", "sha1")},
    }
    show = tell if as_json else typer.echo
    show("\n".join([f"{settings.url} shows this certificate:", *_lines(facts)]))
    before = certificates.pinned(server)
    if expected and expected not in (facts["sha256"], facts["sha1"]):
        raise Failure("That is not the certificate that --fingerprint names, so nothing was pinned.")
    if settings.fingerprint not in (None, facts["sha256"]):
        raise Failure("The rig file's fingerprint names another. If the certificate was renewed, correct that key.")
    if before != facts["sha256"]:
        if before and not (replace or expected):
            raise Failure(
                f"Another certificate is pinned for {server} ({before}), so this may be another machine. "
                "If its certificate was renewed, add --replace."
            )
        question = "Does the server's own configuration show the same fingerprint?"
        if not (expected or as_json) and sys.stdin.isatty() and not typer.confirm(question):
            raise Failure("Nothing was pinned.")
        certificates.pin(server, certificate)
    show(f"It {'was already' if before == facts['sha256'] else 'is now'} pinned, in {certificates.pin_file(server)}\n")
    return {"url": settings.url, **facts, "pin": str(certificates.pin_file(server))}


def _lines(facts: dict[str, str]) -> list[str]:
    return aligned(((key.replace("sha", "SHA-"), printable(text)) for key, text in facts.items()), "  ")


def register(app: typer.Typer) -> None:
    app.command()(trust)
