"""What a file's own header says that its columns are for."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from gramian.io.dataset import Request, listing
from gramian.io.tables.columns import Columns

if TYPE_CHECKING:
    import pyarrow as pa

_GAPS = ["", "?", "~", ".", "nan"]


@dataclass(frozen=True)
class Roles:
    """The positions of the columns declared as targets, as no features, and as categories."""

    targets: Sequence[int] = ()
    ignored: Sequence[int] = ()
    categories: Sequence[int] = ()

    def declare(self, columns: Sequence[pa.Array]) -> list[pa.Array]:
        """The columns, with the categories as dictionary arrays, which keep each value as it is."""
        import pyarrow as pa
        import pyarrow.compute as pc

        columns = list(columns)
        for at in self.categories:
            cells = pc.utf8_trim_whitespace(columns[at])
            columns[at] = pc.if_else(
                pc.is_in(cells, pa.array(_GAPS)), None, cells
            ).dictionary_encode()
        return columns

    def fill_in(self, request: Request, names: list[str]) -> Request:
        """`request` with these roles as options. The user's own, and a model's, come first."""
        if request.like is not None:
            return request
        find = Columns(names, len(names), [], None).find
        taken = {
            at
            for option in ("target", "groups", "id", "drop", "keep")
            for at in find(getattr(request, option), f"--{option}")
        }
        targets = [at for at in self.targets if at not in taken]
        target = request.target
        if target is None and targets:
            if len(targets) > 1 and request.labelled:
                raise ValueError(
                    f"it declares several targets ({listing(names[at] for at in targets)}); "
                    "choose one with --target"
                )
            target = targets.pop(0)
        # Where several are declared, the others are answers too, and would leak.
        unused = [at for at in self.ignored if at not in taken] + targets * (len(self.targets) > 1)
        if unused:
            warnings.warn(
                f"left out, as the file declares: {listing(names[at] for at in unused)}; "
                "--keep overrides",
                stacklevel=2,
            )
        return replace(request, target=target, drop=find(request.drop, "--drop") + unused)
