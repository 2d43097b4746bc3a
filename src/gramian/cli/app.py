"""The ``gramian`` program: its commands, and how failures reach the user.

Commands import the library inside their functions, so that help does not wait for NumPy.
"""

import errno
import io
import shlex
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from gramian import __version__
from gramian.cli import INTERRUPTED, memory_cap
from gramian.cli.options import with_groups
from gramian.cli.output import note, say
from gramian.io.atomic import NO_ROOM

# Each is a function in the module of the same name.
_COMMANDS = (
    "train",
    "predict",
    "evaluate",
    "compare",
    "inspect",
    "export",
    "enroll",
    "identify",
    "verify",
    "remove",
    "demo",
    "playground",
)
_MISTAKE = 2

# Plain help, because loading Rich to draw it would double the time that it takes.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in _COMMANDS:
    app.command()(with_groups(getattr(import_module(f"gramian.cli.{name}"), name)))


@app.callback(invoke_without_command=True)
def _top_level(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Train and apply kernel machines. Try 'gramian demo' first."""
    if version:
        say(f"gramian {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())
    else:
        memory_cap.check_cap()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label that the terminal cannot show must not fail a command that has done its work.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        try:
            run = typer.main.get_command(app).main
            words = list(sys.argv[1:] if arguments is None else arguments)
            given = None if arguments is None else words  # Typer then expands wildcards on Windows
            # A command that writes a report finds here the line that repeats it.
            line = shlex.join(["gramian", *words])
            return run(given, prog_name="gramian", standalone_mode=False, obj=line) or 0
        except KeyboardInterrupt:
            return INTERRUPTED
        except (typer.TyperException, OSError, ValueError, MemoryError) as error:
            note(_explain(error), kind="error")
            return _MISTAKE
        except Exception as error:
            if not memory_cap.is_used_up():
                raise
            note(memory_cap.explain(error), kind="error")
            return _MISTAKE


def _explain(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        program = context.command_path if context else "gramian"
        return f"{error.format_message()} See '{program} --help'."
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return memory_cap.explain(error)
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        place = error.filename or "a file"
        return f"cannot write {place}: {error.strerror}; make room, or write somewhere else"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}; check the path"
    return str(error)
