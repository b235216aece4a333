"""The `ferry` command."""

import os
import signal
import sys

from ._native import environment, find_program
from ._results import ExportError


def main() -> None:
    try:
        program = find_program()
    except ExportError as error:
        sys.exit(f"error: {error}")
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(program, [program, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
