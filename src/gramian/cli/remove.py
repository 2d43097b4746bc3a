"""``gramian remove``."""

from typing import Annotated

import typer

from gramian.cli import options, output


def remove(
    gallery: options.GalleryPath,
    names: Annotated[list[str], typer.Argument(metavar="NAME", help="The people to remove.")],
) -> None:
    """Erase people from a gallery, with all that it learnt from them."""
    from gramian.io.dataset import listing
    from gramian.studies import enrolment

    n_left = len(enrolment.remove(gallery, names))
    output.say(f"Removed {listing(dict.fromkeys(names))}; people left: {n_left:,}")
