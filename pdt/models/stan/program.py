"""Read a Stan program's includes and declarations from its text, with no Stan installed."""

import ast
import operator
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pdt.models.source import Source

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#include\s+(?:"([^"]+)"|<([^>]+)>|(\S+))', re.MULTILINE)
# Matched against text whose brackets have been emptied, so nesting needs no grammar.
_DECLARATION = re.compile(
    r"\s*(?:array\s*\[(?P<array> *)\]\s*)?(?P<type>\w+)\b\s*(?:\( *\)\s*)?"
    r"(?:<(?P<bounds>[^<>]*)>\s*)?(?:\[(?P<sizes> *)\]\s*)?(?P<names>\w+(?:\s*,\s*\w+)*)\s*",
    re.DOTALL,
)
_DEFINITION = re.compile(_DECLARATION.pattern + "(?:=.*)?", re.DOTALL)
_TYPE = re.compile(r"int|real|simplex|\w*(vector|matrix|ordered)|cholesky_factor_\w+")
OUTPUT_BLOCKS = ("parameters", "transformed parameters", "generated quantities")
_SQUARE_TYPES = ("cov_matrix", "corr_matrix", "cholesky_factor_cov", "cholesky_factor_corr")
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


@dataclass(frozen=True)
class Declaration:
    """A variable's element type, and the expressions for its sizes and bounds."""

    type: str
    sizes: tuple[str, ...]
    bounds: dict[str, str]

    @property
    def is_plain(self) -> bool:
        """Whether it is an array of integers or reals, with one dimension for each size."""
        return self.type != "tuple" and not self.type.startswith("complex")


def read_program(path: Path) -> Source:
    return Source.read(path, _included_files)


def block_text(program: Source, block: str) -> str | None:
    """Return the body of a block such as "data", with includes in place and no comments.

    An absent block is empty. None means that the program's brackets do not pair up.
    """
    text = _COMMENT_OR_STRING.sub('""', _expanded(program, (program.name,)))
    if any(text.count(opening) != text.count(closing) for opening, closing in ("()", "[]", "{}")):
        return None
    for found in re.finditer(r"([a-z][a-z\s]*)\{( *)\}", _emptied(text)):
        if found[1].split() == block.split():
            return text[slice(*found.span(2))]
    return ""


def declarations(program: Source, block: str) -> dict[str, Declaration] | None:
    """Return the variables of "data" or "parameters" in order, or None if that is not Stan."""
    text = block_text(program, block)
    if text is None:
        return None
    found: dict[str, Declaration] = {}
    *statements, rest = text.split(";")
    for statement in filter(str.strip, statements):
        parts = _DECLARATION.fullmatch(_emptied(statement))
        if parts is None:
            return None
        found |= dict.fromkeys(_split(parts["names"]), _declaration(statement, parts))
    return None if rest.strip() else found


def outputs(program: Source) -> dict[str, Declaration]:
    """Return the variables that a fit has draws of, as far as their declarations can be read."""
    found: dict[str, Declaration] = {}
    for block in OUTPUT_BLOCKS:
        text = block_text(program, block) or ""
        for span in re.finditer(r"[^;}]+", _emptied(text)):
            parts = _DEFINITION.fullmatch(span[0])
            if parts is not None and _TYPE.fullmatch(parts["type"]):
                declaration = _declaration(text[slice(*span.span())], parts)
                found |= dict.fromkeys(_split(parts["names"]), declaration)
    return found


def evaluate(expression: str, data: Mapping[str, Any]) -> float | None:
    """Return the value of simple arithmetic on numbers and scalar ``data``, or else None.

    >>> evaluate("2 * K - 1", {"K": 3}), evaluate("max(y)", {})
    (5, None)
    """
    try:
        return _evaluate(ast.parse(" ".join(expression.split()), mode="eval").body, data)
    except SyntaxError:
        return None


def _evaluate(node: ast.expr, data: Mapping[str, Any]) -> float | None:
    value: Any = None
    match node:
        case ast.Constant(value=value):
            pass
        case ast.Name(id=name):
            value = data.get(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            value = _evaluate(ast.BinOp(ast.Constant(0), ast.Sub(), operand), data)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            operands = _evaluate(left, data), _evaluate(right, data)
            value = None if None in operands else _OPERATORS[type(op)](*operands)
    return value if isinstance(value, int | float) else None


def _declaration(statement: str, parts: re.Match[str]) -> Declaration:
    array, sizes, bounds = (
        _split(statement[slice(*parts.span(group))]) for group in ("array", "sizes", "bounds")
    )
    if parts["type"] in _SQUARE_TYPES and len(sizes) == 1:
        sizes *= 2
    pairs = (bound.partition("=") for bound in bounds)
    limits = {side.strip(): limit.strip() for side, _, limit in pairs}
    return Declaration(parts["type"], (*array, *sizes), limits)


def _split(text: str) -> list[str]:
    """Split at the commas that lie outside all brackets."""
    return [text[slice(*part.span())].strip() for part in re.finditer("[^,]+", _emptied(text))]


def _emptied(text: str) -> str:
    """Blank out everything within the outermost brackets, keeping all positions."""
    kept, depth = [], 0
    for character in text:
        depth -= character in ")]}"
        kept.append(" " if depth > 0 else character)
        depth += character in "([{"
    return "".join(kept)


def _uncommented(text: str) -> str:
    return _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][0] == '"' else " ", text)


def _included_files(text: str, folder: Path) -> Iterator[Path]:
    return (folder / "".join(spellings) for spellings in _INCLUDE.findall(_uncommented(text)))


def _expanded(program: Source, chain: tuple[str, ...]) -> str:
    def included(found: re.Match[str]) -> str:
        name = os.path.normpath(PurePosixPath(program.name).parent / "".join(found.groups("")))
        is_usable = name in program.files and name not in chain  # stanc reports the others
        return _expanded(program, (*chain, name)) if is_usable else ""

    return _INCLUDE.sub(included, _uncommented(program.files[chain[-1]]))
