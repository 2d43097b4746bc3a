"""``python -m gramian``."""

from gramian.cli.process import run

if __name__ == "__main__":
    raise SystemExit(run())
