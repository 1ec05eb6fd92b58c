"""The Python inside a formula: the columns that it reads, and what its operators mean.

NumPy's integers wrap round, its bools add as "or", and ~ and ^ work on bits. Nobody who writes a
formula means that, so a term is rewritten before it is evaluated. It keeps its name.
"""

import ast
import builtins
import copy
import functools
import operator
import re
from collections.abc import Collection
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from restrap.models.kinds import as_real

_STRING_OR_BACKTICKS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_MODULES = ("np", "contr")
_TYPES = ("bool", "float", "int", "str")
_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Pow: "pow"}
_MAKE_LEVELS = ("C", "hashed")
_CANNOT_OVERFLOW = ("I", "astype", "isin", "map", "max", "min")


class Expression(NamedTuple):
    """Syntax in which each column has its alias, and those columns."""

    tree: ast.expr
    columns: list[str]


def alias(column: str) -> str:
    """Return a Python name for a column, which no function or other column has."""
    return "_column_" + column.encode().hex()


@functools.lru_cache(maxsize=256)
def resolved(code: str, known: tuple[Any, ...]) -> Expression:
    """Find the columns in code. The known names settle whether a.b is a column or part of a."""

    def quoted(match: re.Match[str]) -> str:
        return match[1] or f"Q({match[2]!r})"

    tree = ast.parse(_STRING_OR_BACKTICKS.sub(quoted, code), mode="eval").body
    resolver = _Resolver(tree, known)
    return Expression(resolver.visit(tree), resolver.columns)


def _dotted(node: ast.AST) -> list[str]:
    """Return the parts of a name such as a.b.c, or nothing for any other syntax."""
    if isinstance(node, ast.Attribute) and (parts := _dotted(node.value)):
        return [*parts, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def called(node: ast.AST) -> str | None:
    """Return the name of the function or method that a node calls, if any."""
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "id", None) or getattr(node.func, "attr", None)


class _Resolver(ast.NodeTransformer):
    def __init__(self, tree: ast.AST, known: Collection[Any]) -> None:
        from formulaic.transforms import TRANSFORMS

        self.columns: list[str] = []
        self._known, self._provided = known, {*TRANSFORMS, *_TYPES}
        self._local: set[str] = set()  # the variables of lambdas and comprehensions
        for node in ast.walk(tree):
            if isinstance(node, ast.arg):
                self._local.add(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._local.add(node.id)

    def _column(self, name: str) -> ast.Name:
        self.columns.append(name)
        return ast.Name(alias(name), ast.Load())

    def _is_column(self, parts: list[str]) -> bool:
        if ".".join(parts) in self._known:
            return True
        if any(".".join(parts[:end]) in self._known for end in range(1, len(parts))):
            return False
        return parts[0] not in self._provided and parts[0] not in self._local

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not self._is_column([node.id]):
            return node
        return ast.Name(self._column(node.id).id, node.ctx)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(alias(node.arg)) if node.arg in self._known else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        parts = _dotted(node)
        if parts and self._is_column(parts):
            return self._column(".".join(parts))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return self._column(name)
            case ast.Call(ast.Name(name)):
                if name not in self._provided and not hasattr(builtins, name):
                    raise ValueError(
                        f"A formula knows np and Formulaic's transforms, not {name}(). "
                        "Add its result to the data as a column."
                    )
            case ast.Call(ast.Attribute(owner) as method):
                if getattr(owner, "id", None) not in _MODULES:
                    method.value = self.visit(owner)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node


@functools.lru_cache(maxsize=256)
def compiled(code: str, known: tuple[Any, ...]) -> tuple[CodeType, list[str]]:
    """Return a term's code, ready to evaluate, and the columns that it reads.

    It uses OPERATIONS, and makes each call as _apply(the call's text, function, arguments).
    """
    tree, columns = resolved(code, known)
    rewritten = _Rewriter().visit(copy.deepcopy(tree))
    return compile(ast.unparse(rewritten), "<formula>", "eval"), columns


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Rewriter(ast.NodeTransformer):
    makes_levels = False  # inside C(...), integers are labels and must stay exact

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Lambda) or hasattr(node, "generators"):
            return node  # plain Python, whose calls on single values are not summaries
        outside = self.makes_levels
        if called(node) in _MAKE_LEVELS or isinstance(node, ast.Compare):
            self.makes_levels = not isinstance(node, ast.Compare)
        changed = super().visit(node)
        self.makes_levels = outside
        return changed

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.BitXor):
            return _call("_exclusive_or", node.left, node.right)
        if name := _ARITHMETIC.get(type(node.op)):
            return _call("_arithmetic", ast.Constant(name), node.left, node.right)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Invert):
            return _call("_negation", node.operand)
        if isinstance(node.op, ast.USub):
            return _call("_arithmetic", ast.Constant("neg"), node.operand)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        key = ast.Constant(ast.unparse(node))
        self.generic_visit(node)
        if not self.makes_levels and called(node) not in _CANNOT_OVERFLOW:
            node.args = [
                argument if isinstance(argument, ast.Starred) else _call("_real", argument)
                for argument in node.args
            ]
            if isinstance(node.func, ast.Attribute):
                node.func.value = _call("_real", node.func.value)
        return ast.Call(ast.Name("_apply", ast.Load()), [key, node.func, *node.args], node.keywords)


def _is_whole(operand: Any) -> bool:
    return isinstance(operand, int) or (hasattr(operand, "dtype") and operand.dtype.kind in "biu")


def _arithmetic(name: str, *operands: Any) -> Any:
    """Return an exact result on integers and bools where it fits in int64, or else a float."""
    operation = getattr(operator, name)
    if not all(map(_is_whole, operands)) or all(isinstance(each, int) for each in operands):
        return operation(*operands)
    rounded = operation(*(each * 1.0 for each in operands))
    if not np.all(np.abs(rounded) < 2**62) or (name == "pow" and np.any(operands[1] < 0)):
        return rounded
    # An unsigned operand may wrap round here, but a result that fits is right modulo 2⁶⁴.
    signed = [
        (each + 2**63) % 2**64 - 2**63 if isinstance(each, int) else each.astype(np.int64)
        for each in operands
    ]
    return operation(*signed)


def _is_logical(values: Any) -> bool:
    return bool(np.all((values == 0) | (values == 1)))


def _negation(values: Any) -> Any:
    if not _is_logical(values):
        raise ValueError("~ means not, and needs true and false, or 1 and 0.")
    return values == 0


def _exclusive_or(left: Any, right: Any) -> Any:
    if not all(np.ndim(side) and _is_logical(side) for side in (left, right)):
        raise ValueError("Write a power with **, as in I(x**2); in Python ^ is exclusive or.")
    return left != right


OPERATIONS = {
    "_arithmetic": _arithmetic,
    "_exclusive_or": _exclusive_or,
    "_negation": _negation,
    "_real": as_real,
    "exp10": lambda x: 10.0**x,  # Formulaic's is x¹⁰
}
