"""The `mcufit` process."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Collecting garbage during the imports and again at exit takes a third of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from mcufit.cli import app

    try:
        app(prog_name="mcufit")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
