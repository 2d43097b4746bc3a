"""A Griffe extension that gives the reference the docstrings which `help` shows, as Markdown.

Several docstrings are completed at import, so their source is not their text. And their entries
("name : type or prose") are looser than the NumPy style that Griffe parses.
"""

import inspect
import pkgutil
import re

import griffe

_SECTION = re.compile(r"^(\w+)\n-{4,}\n(.*?)(?=\n\n|\Z)", re.MULTILINE | re.DOTALL)
_EXAMPLES = re.compile(r"^Examples\n-+\n(.*?)(?=\n\n\w+\n-{4,}|\Z)", re.MULTILINE | re.DOTALL)
# Outside code spans these are mathematics, and not Markdown or HTML.
_MARKUP = re.compile(r"(``.*?``|`.*?`)|([*\[<])", re.DOTALL)


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: found[1] or f"&#{ord(found[2])};", text)


def _table(section: re.Match[str]) -> str:
    lines = [f"| {section[1]} | |", "|---|---|"]
    for entry in re.split(r"\n(?! )", section[2]):
        head, *rest = entry.splitlines()
        names, _, start = head.partition(" : ")
        below = " ".join(line.strip() for line in rest)
        # A capital begins the description under a type. Anything else continues a sentence.
        meaning = ("<br>" if start and below[:1].isupper() else " ").join((start, below))
        names = ", ".join(f"`{name}`" for name in names.split(", "))
        lines.append(f"| {names} | {meaning.replace('|', '&#124;')} |")
    return "\n".join(lines)


class LiveDocstrings(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: object) -> None:
        if "__doc__" in cls.members or (cls.decorators and cls.docstring):
            text = inspect.getdoc(pkgutil.resolve_name(cls.path))
            cls.docstring = griffe.Docstring(text or "", parent=cls)

    def on_object(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            parts = _EXAMPLES.split(obj.docstring.value)  # prose and code in turn
            parts[::2] = [_SECTION.sub(_table, _escaped(prose)) for prose in parts[::2]]
            parts[1::2] = [f"Examples\n\n```pycon\n{code}\n```" for code in parts[1::2]]
            obj.docstring.value = "".join(parts)
