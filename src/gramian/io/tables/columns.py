"""Which of a table's columns are the features, the target, the groups and the key."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from gramian.io.dataset import Layout, Request, fold_name, listing, locate_columns

_POSITION = re.compile(r"-?\d+")


@dataclass(frozen=True)
class Columns:
    """The header's `names`, if there is one, and the positions of the columns by role.

    Examples
    --------
    >>> Columns(["size", "kind"], 2, [0], 1).find(["Kind", -2], "--drop")
    [1, 0]
    """

    names: list[str] | None
    width: int
    features: list[int]
    target: int | None
    groups: int | None = None
    key: int | None = None

    def describe(self, position: int) -> str:
        """Name a column for a message.

        Returns
        -------
        str
        """
        return f"column {position if self.names is None else repr(self.names[position])}"

    def find(self, columns: Iterable[str | int] | str | int | None, option: str) -> list[int]:
        """Find the positions of columns that `option` gives by name or by position.

        Returns
        -------
        list of int
        """
        listed = [columns] if isinstance(columns, str | int) else columns or []
        return [_find_column(column, self.names, self.width, option) for column in listed]


def is_position(column: str | int) -> bool:
    """Tell whether a column is given as a whole number.

    Returns
    -------
    bool

    Examples
    --------
    >>> is_position("-1")
    True
    """
    return _POSITION.fullmatch(str(column)) is not None


def choose_columns(names: list[str] | None, width: int, request: Request) -> Columns:
    """Assign each column its role.

    Returns
    -------
    Columns

    Examples
    --------
    >>> choose_columns(["size", "kind"], 2, Request(target="size")).features
    [1]
    """
    wanted = request.like and request.like.feature_names
    key = _optional_column(request.id, names, width, "--id")
    if names and wanted:
        return _columns_by_name(names, wanted, key, request)

    target, groups, unused = roles_by_position(names, width, request)
    features = [at for at in range(width) if at not in (target, groups, *unused)]
    if not features:
        raise ValueError(
            "it has no column for features; separate columns with commas, semicolons, tabs, "
            "pipes or spaces"
        )
    if names:
        used = [names[at] for at in (*features, target) if at is not None]
        if "" in used:
            raise ValueError(
                f"column {names.index('')} has no name in the header; name it, or leave it out "
                "with --drop"
            )
        locate_columns(used, names)  # Refuses repeated names, which could not be matched later.
        if request.like:
            warnings.warn(
                "the model was trained without column names, so columns are taken in file order",
                stacklevel=2,
            )
    return Columns(names, width, features, target, groups, key)


def _columns_by_name(
    names: list[str], wanted: list[str], key: int | None, request: Request
) -> Columns:
    features, width = locate_columns(wanted, names), len(names)
    others = sorted(set(range(width)) - {*features, key})
    known_name = request.like and request.like.target_name
    target = _optional_column(request.target, names, width, "--target")
    if target is not None:
        if target in features:
            raise ValueError(f"{names[target]!r} is a feature of the model; give another --target")
    elif known_name:
        if fold_name(known_name) in (fold_name(names[at]) for at in others):
            target = locate_columns([known_name], names)[0]
    elif len(others) == 1:
        target = others[0]
    groups = _optional_column(request.groups, names, width, "--groups")
    if groups is None and (as_trained := request.like and request.like.groups_name):
        groups = next((at for at in others if fold_name(names[at]) == fold_name(as_trained)), None)
    return Columns(names, width, features, target, groups, key)


def roles_by_position(
    names: list[str] | None, width: int, request: Request
) -> tuple[int | None, int | None, list[int]]:
    """Find the columns that are no features.

    Returns
    -------
    target, groups : int or None
    unused : list of int

    Examples
    --------
    >>> roles_by_position(None, 3, Request(drop=[0]))
    (2, None, [0])
    """
    target = _optional_column(request.target, names, width, "--target")
    groups = _optional_column(request.groups, names, width, "--groups")
    key = _optional_column(request.id, names, width, "--id")
    if target is not None and target == groups:
        raise ValueError(f"column {target} cannot be both the target and the groups; change one")
    if request.like is not None:
        return _roles_as_trained(request.like, width, target, groups, key, request.labelled)
    unused = Columns(names, width, [], None).find(request.drop, "--drop")
    if target in unused:
        raise ValueError(f"column {target} is the target; take it out of --drop")
    unused += [] if key is None else [key]
    if target is None and request.labelled:
        target = max(set(range(width)) - {groups, *unused}, default=None)
    return target, groups, unused


def _roles_as_trained(
    like: Layout,
    width: int,
    target: int | None,
    groups: int | None,
    key: int | None,
    labelled: bool,
) -> tuple[int | None, int | None, list[int]]:
    """Line the columns up with the training file's, less those that later files may lack."""
    extra = dict.fromkeys(like.dropped_positions or [], "dropped")
    if like.groups_position is not None:
        extra[like.groups_position] = "groups"
    n_features = width - 1 if like.n_features is None else like.n_features
    last = n_features + len(extra)
    extra[last if like.target_position is None else like.target_position] = "target"
    given = {role for role, at in (("target", target), ("groups", groups)) if at is not None}
    roles = [extra.get(at, "feature") for at in range(last + 1) if extra.get(at) not in given]

    answers, dropped = {"target", "groups"}, {"dropped"}
    lacks = [set(), *([dropped, answers] if labelled else [answers, dropped]), answers | dropped]
    # A key is one of the dropped columns if there are any, and otherwise most likely a new one.
    for aside in (None, key) if like.dropped_positions else (key, None):
        free = [at for at in range(width) if at not in (target, groups, aside)]
        for lacking in lacks:
            present = [role for role in roles if role not in lacking]
            if len(present) == len(free):
                role_of = dict(zip(free, present, strict=True))
                where = {role: at for at, role in role_of.items()}
                unused = [at for at in range(width) if at == aside or role_of.get(at) == "dropped"]
                return where.get("target", target), where.get("groups", groups), unused
        if answers <= set(roles) and len(free) == len(roles) - 1:
            raise ValueError(
                "it has one column more than the features, which could be the target or the "
                "groups; give both or neither, or pass its position to --target"
            )
    raise ValueError(
        f"it has {width} columns and no names that match, but the model takes {n_features} "
        f"features from a training file of {last + 1} columns; give the same columns"
    )


def _optional_column(
    column: str | int | None, names: list[str] | None, width: int, option: str
) -> int | None:
    return None if column is None else _find_column(column, names, width, option)


def _find_column(column: str | int, names: list[str] | None, width: int, option: str) -> int:
    if names and isinstance(column, str) and fold_name(column) in map(fold_name, names):
        return locate_columns([column], names)[0]
    if is_position(column) and -width <= int(column) < width:
        return int(column) % width
    by_name = f"one of {listing(names)} or " if names else ""
    raise ValueError(
        f"it has no column {column!r}; give {option} {by_name}a position from 0 to {width - 1}"
    )
