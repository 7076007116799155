"""Polynomials compiled for a batch: their values, Jacobian and curvature, with the batch on the last axes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from ..support import Array
from ..syntax.algebra import Call, Monomial, Poly, Root, evaluate_call


class LinearMap:
    """A constant matrix, given by its entries, that acts on the first axis of an array."""

    def __init__(self, entries: Sequence[tuple[int, int, float]] | Array, shape: tuple[int, int], dense: bool = True):
        rows, columns, values = np.reshape(entries, (-1, 3)).T
        where = (np.array(rows, dtype=int), np.array(columns, dtype=int))
        self._matrix: Any
        if dense and shape[0] * shape[1] < 12 * len(values) + 600:
            self._matrix = np.zeros(shape)
            np.add.at(self._matrix, where, values)
        else:
            self._matrix = sparse.csr_array((np.array(values, dtype=float), where), shape=shape)

    def __call__(self, values: Array) -> Array:
        flat = values.reshape(len(values), math.prod(values.shape[1:]))
        return (self._matrix @ flat).reshape(self._matrix.shape[0], *values.shape[1:])


class _RootFinder:
    """Newton's method for a `Root`. Its `symbols` are the inputs. Where it finds no root, the value is NaN."""

    def __init__(self, root: Root, argument: Poly) -> None:
        self._root, self.symbols = root, sorted(argument.symbols - {root.unknown})
        self._program = Program([argument, argument.derivative(root.unknown)], [root.unknown, *self.symbols])

    @np.errstate(all="ignore")
    def __call__(self, inputs: Array) -> Array:
        point = np.concatenate([np.full((1, *inputs.shape[1:]), self._root.start), inputs])
        for _ in range(40):
            value, slope = self._program(point)
            point[0] -= (step := np.clip(value / slope, -self._root.size / 2, self._root.size / 2))
            if not (np.abs(step) > 1e-10 * self._root.size).any():
                break
        return np.where(np.abs(step) <= 1e-10 * self._root.size, point[0], np.nan)


class Program:
    """Evaluates many polynomials at once. Each distinct monomial is computed once, in a register."""

    def __init__(self, outputs: Sequence[Poly], symbols: Sequence[str]) -> None:
        self._register: dict[Monomial, int] = {(): 0} | {(name,): i + 1 for i, name in enumerate(symbols)}
        self._depth = [0] * len(self._register)
        self._inputs = len(symbols)
        self._pending: dict[tuple[int, Any], list[Any]] = defaultdict(list)
        entries = self._entries(outputs)
        steps = sorted(self._pending.items(), key=lambda step: step[0][0])
        # Registers are renumbered in the order in which they are filled, so that each step writes to one stretch.
        done = self._inputs + 1
        place = np.argsort([*range(done), *(target for _, items in steps for target, _ in items)]).tolist()
        self._steps: list[tuple[Any, slice, Any]] = []
        for (_, kind), items in steps:
            operands, own = [operand for _, operand in items], slice(done, done := done + len(items))
            if kind == "*" or isinstance(kind, _RootFinder):
                self._steps.append((kind, own, np.array([[place[k] for k in each] for each in operands], int).T.copy()))
            else:
                sums = [(row, place[column], value) for row, terms in enumerate(operands) for _, column, value in terms]
                self._steps.append((kind, own, LinearMap(sums, (len(items), len(place)), dense=False)))
        entries, size = [(row, place[column], value) for row, column, value in entries], len(place)
        # A call can be infinite (a correlation of no variance), and a dense product would spread that.
        finite = all(kind == "*" for kind, _, _ in self._steps)
        self._output = LinearMap(entries, (len(outputs), size), dense=finite)

    def _entries(self, polys: Sequence[Poly]) -> list[tuple[int, int, float]]:
        return [(row, self._place(m), value) for row, poly in enumerate(polys) for m, value in poly.key]

    def _place(self, monomial: Monomial) -> int:
        if monomial not in self._register:
            operands: Any
            sources: tuple[int, ...]
            kind: Any = "*"
            if len(monomial) > 1:
                operands = sources = (self._place(monomial[:-1]), self._place(monomial[-1:]))
            else:
                (call,) = monomial
                assert isinstance(call, Call), f"unbound symbol {call}"
                if isinstance(call.function, Root):
                    kind = _RootFinder(call.function, call.argument)
                    operands = sources = tuple(self._place((name,)) for name in kind.symbols)
                else:
                    kind, operands = call.function, self._entries([call.argument])
                    sources = tuple(column for _, column, _ in operands)
            depth = 1 + max((self._depth[source] for source in sources), default=0)
            self._register[monomial] = len(self._depth)
            self._pending[depth, kind].append((len(self._depth), operands))
            self._depth.append(depth)
        return self._register[monomial]

    def __call__(self, values: Array) -> Array:
        registers = np.empty((len(self._depth), *values.shape[1:]))
        registers[0] = 1
        registers[1 : self._inputs + 1] = values
        for kind, own, operands in self._steps:
            if kind == "*":
                np.multiply(registers.take(operands[0], 0), registers.take(operands[1], 0), out=registers[own])
            elif isinstance(kind, _RootFinder):
                registers[own] = kind(registers[operands[:, 0]])
            else:
                registers[own] = evaluate_call(kind, operands(registers))
        return self._output(registers)


class Function:
    """Polynomials as a function of `parameters`, which are differentiated, and `inputs`, which are data.

    Every method takes a `point`: the parameters and then the inputs along its first axis.
    """

    def __init__(self, outputs: Sequence[Poly], parameters: Sequence[str], inputs: Sequence[str] = ()) -> None:
        self.outputs = list(outputs)
        self.parameters, self.inputs = list(parameters), list(inputs)
        self._symbols = [*parameters, *inputs]

    @cached_property
    def value(self) -> Program:
        return Program(self.outputs, self._symbols)

    @staticmethod
    def point(theta: Array, inputs: Array) -> Array:
        """Parameters (P, fits) and inputs (I, sites) as one array (P + I, sites, fits)."""
        point = np.empty((len(theta) + len(inputs), inputs.shape[1], theta.shape[1]))
        point[: len(theta)] = theta[:, None]
        point[len(theta) :] = inputs[:, :, None]
        return point

    @cached_property
    def distinct(self) -> tuple[Function, Array]:
        """The function of the distinct outputs, which twins make about half; and each output's place among them."""
        order = {output: place for place, output in enumerate(dict.fromkeys(self.outputs))}
        return Function(list(order), self.parameters, self.inputs), np.array([order[output] for output in self.outputs])

    @cached_property
    def _slopes(self) -> list[Poly]:
        return [output.derivative(name) for output in self.outputs for name in self.parameters]

    @cached_property
    def _jacobian(self) -> Program:
        return Program(self._slopes, self._symbols)

    @cached_property
    def linear(self) -> bool:
        """Whether the Jacobian is the same at all values of the parameters."""
        return all(slope.symbols.isdisjoint(self.parameters) for slope in self._slopes)

    def jacobian(self, point: Array) -> Array:
        """(outputs, parameters, ...). The last axis has length 1 where the function is linear."""
        point = point[..., :1] if self.linear else point
        return self._jacobian(point).reshape(len(self.outputs), len(self.parameters), *point.shape[1:])

    @cached_property
    def _curvature(self) -> tuple[Program, Array, LinearMap]:
        size = len(self.parameters)
        index = {name: i for i, name in enumerate(self.parameters)}
        polys: list[Poly] = []
        outputs, cells = [], []
        for place, slope in enumerate(self._slopes):
            output, i = divmod(place, size)
            for j in sorted(index[name] for name in slope.symbols if index.get(name, -1) >= i):
                cells += [(cell, len(polys), 1.0) for cell in sorted({i * size + j, j * size + i})]
                polys.append(slope.derivative(self.parameters[j]))
                outputs.append(output)
        scatter = LinearMap(cells, (size * size, len(polys)))
        return Program(polys, self._symbols), np.array(outputs, dtype=int), scatter

    def curvature(self, point: Array, weights: Array) -> Array:
        """The sum over outputs and sites of `weights` times the second derivatives: (P, P, fits)."""
        program, outputs, scatter = self._curvature
        terms = np.where((own := weights.take(outputs, 0)) == 0, 0, program(point) * own)
        return scatter(terms.sum(axis=1)).reshape(len(self.parameters), len(self.parameters), -1)


def pull_back(function: Function, point: Array) -> LinearMap:
    """The transposed Jacobian of a linear function, at a point of one site."""
    return _pull_back(function, tuple(point[len(function.parameters) :, 0, 0].tolist()))


@lru_cache(maxsize=32)
def _pull_back(function: Function, inputs: tuple[float, ...]) -> LinearMap:
    matrix = function.jacobian(np.append(np.zeros(len(function.parameters)), inputs)[:, None])[..., 0].T
    return LinearMap(np.column_stack([*np.nonzero(matrix), matrix[matrix != 0]]), matrix.shape)
