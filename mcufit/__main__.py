"""The `mcufit` process."""

import gc
import os
import signal
import sys
from io import TextIOWrapper

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _interrupt(number: int, frame: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C would cut the clean-up short
    raise KeyboardInterrupt


def main() -> None:
    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _interrupt)
        # Collecting garbage during the imports and again at exit takes a third of a short command's time.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # finding them reads every package's metadata
        if sys.argv[1:2] != ["fit"]:  # the others' matrices are so small that more threads only spin
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has no Ω
        from mcufit.cli import application

        application(*sys.argv[1:2])(prog_name="mcufit")
    except KeyboardInterrupt:  # during the imports; a command catches its own
        sys.exit(130)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
