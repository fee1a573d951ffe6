"""The command's table of contents, and the one place where errors become messages and exit statuses."""

import gc
import json
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from hil.discovery import modules_defining
from hil.errors import Failure, Mistake, Stop

CHAPTERS = {
    "Start": "demo new check run",
    "Connect": "probe read trust import-tags profiles",
    "Test": "sim test emulate campaign",
    "Design": "identify autotune tune train fuzzy linearise",
    "Operate": "console status why arm disarm reset set mode fallback alarms ack shelve unshelve program plan task",
    "Change": "apply shadow rollback token",
    "Look back": "runs report export replay",
}


class Contents(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        chapters = {title: names.split() for title, names in CHAPTERS.items()}
        chapters["More"] = [name for name in self.commands if not any(name in names for names in chapters.values())]
        width = max(map(len, self.commands))
        for title, names in chapters.items():
            if rows := [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]:
                with formatter.section(title):
                    formatter.write_dl(rows)


app = typer.Typer(
    cls=Contents,
    help="Run controllers against real or emulated equipment, compiled and safe by default.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in modules_defining("hil.cli", "register"):
    module.register(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("hil"))
        raise typer.Exit


@app.callback()
def _options(
    _: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def main() -> None:
    # Loading a large rig makes millions of objects that all stay, and collecting among them takes a third of the time.
    gc.set_threshold(100_000)
    try:
        app(prog_name="hil")
    except OSError as error:
        wrong_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | FileExistsError)
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        _refuse((Mistake if wrong_path else Failure)(message))
    except Stop as stop:
        _refuse(stop)
    except SystemExit as leaving:
        # typer has explained a wrong call on standard error, and leaves from where it caught it.
        if "--json" in sys.argv and (explain := getattr(leaving.__context__, "format_message", None)):
            print(json.dumps({"errors": [explain()]}))
        raise
    finally:
        # Or Python would collect them all once more on its way out.
        gc.freeze()


def _refuse(stop: Stop) -> None:
    print(*stop.messages, sep="\n", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"errors": stop.messages}))
    sys.exit(stop.status)
