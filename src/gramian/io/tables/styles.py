"""Which decimal mark and date order each column of a file is read with."""

import warnings
from collections.abc import Mapping

from gramian.features.cells.column_types import DATE, NUMBER, TEXT, ColumnType
from gramian.io.dataset import Layout, Request


def settle(
    found: Mapping[str, ColumnType], request: Request, separator: str | None
) -> dict[str, str | None]:
    """Choose each column's style: from the option, its own cells, the other columns or the
    training file, in that order.

    Returns
    -------
    dict
        By a column's description, its decimal mark or date order, or None.

    Examples
    --------
    >>> settle({"a": ColumnType(NUMBER, ","), "b": ColumnType(NUMBER)}, Request(), ";")
    {'a': ',', 'b': ','}
    """
    like = request.like or Layout(None)
    asked = {NUMBER: request.decimal, DATE: request.date_order}
    trained = {NUMBER: like.decimal, DATE: like.date_order}
    shown = {kind: {c.style for c in found.values() if c.kind == kind} - {None} for kind in asked}
    styles: dict[str, str | None] = {}
    unsure = None
    for name, column in found.items():
        kind, doubt = column.kind or NUMBER, column.doubt
        if kind == TEXT:
            styles[name] = None
            continue
        shared = next(iter(shown[kind])) if len(shown[kind]) == 1 else None
        style = asked[kind] or column.style or shared
        if style is None and kind == NUMBER and doubt and not column.has_commas:
            # Only files that could hold decimal commas use points for thousands.
            style = "." if separator in (",", None) else trained[kind]
            if style is None:
                style, unsure = ".", unsure or f"{doubt!r} in {name}"
        styles[name] = style = style or trained[kind]
        if style is None and doubt:
            choice = "--date-order dmy or mdy" if kind == DATE else "--decimal point or comma"
            raise ValueError(
                f"{name}: {doubt!r} can be read in two ways, and no row settles which; "
                f"pass {choice}"
            )
    if unsure and separator == ";":
        warnings.warn(
            f"{unsure} is read with a decimal point; if points separate thousands, "
            "pass --decimal comma",
            stacklevel=2,
        )
    return styles
