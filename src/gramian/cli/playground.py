"""``gramian playground``."""


def playground() -> None:
    """Open a window: click in points, drag C and gamma, and watch the model refit."""
    from gramian.playground.window import open_playground

    open_playground()
