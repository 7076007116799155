"""Estimates along one or two numeric moderators; and the bands, tests and contrasts of a curve of any shape."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from ..errors import SettingError
from ..inference.bands import bands, differences, shape_tests
from ..inference.estimates import Fits
from ..inference.intervals import critical_value, wald_intervals
from ..inference.uncertainty import Uncertainty
from ..moderation.moderator import Moderator, numbered
from ..moderation.targets import Targets
from ..reporting.record import Figures, Record
from ..reporting.summary import Section, by_kind, p_values
from ..sample.sample import Sample
from ..support import Array, listed, one_thread
from .fitted import Fitted, State, Step
from .model_result import SCALED_TESTS
from .scale_check import ScaleChecked
from .tables import estimate_tables, histogram, identities, long_table, stacked
lazy from ..reporting import source_plots
lazy from ..reporting.estimate_plots import beside, overlay
lazy from ..reporting.surface_plots import slices, surface


class Along(ScaleChecked):
    """Estimates along a numeric moderator, which can be drawn against others; or over two, as a surface."""

    _along: Moderator

    @classmethod
    def made(
        cls,
        sample: Sample,
        moderator: Moderator,
        targets: Targets,
        errors: Uncertainty,
        settings: Mapping[str, Any],
        statistics: Mapping[str, Any],
    ) -> Self:
        tables = estimate_tables(errors.fits, wald_intervals(errors, critical_value(settings["level"])), targets)
        if len(moderator.names) == 1:
            tables["moderator"] = partial(histogram, sample.moderator[:, 0])
        settings = moderator.settings | dict(settings) | ({"moderating": True} if sample.table.moderating else {})
        statistics = {"pairs": len(sample), **statistics, **moderator.statistics}
        result = cls.keeping(State(sample, errors, targets), settings, statistics, tables)
        result._along = moderator
        return result

    def _one_target(self, target: object) -> Array:
        self._state()
        if target is None:
            raise SettingError("This result has no one fit. Give a `target`: a value of each moderator.")
        return self._along.targets([target]).values[:1]

    def _own_methods(self) -> Iterator[str]:
        if self.settings.get("moderating"):
            yield (
                f"In the bivariate model (Purcell, 2002), each twin's {self.settings['moderator']} moderated the "
                "paths that the other traits have in common with it, and their specific ones. Each p is the larger of "
                "that as fitted and that once a curved main effect was removed."
            )
        yield from super()._own_methods()

    def _facts(self) -> Iterator[str]:
        yield from super()._facts()
        if "moderator2" in self.settings:
            km = " Bandwidths are in km." * ("bandwidth" in self.statistics and "geographic" in self.settings)
            yield f"In the tables, target is {self.moderators[0]} and target2 is {self.moderators[1]}.{km}"
        if self.settings.get("moderating"):
            tests, alpha = self.tables["tests"], 1 - self.settings["level"]
            yield from [
                f"Some of what changes as fitted could be a curved main effect of {self.moderators[0]} instead, which "
                "this model cannot tell from moderation of the common paths. p_value allows for that."
            ] * bool(((tests.p_value_as_fitted <= alpha) & (tests.p_value > alpha)).any())

    def _others(self) -> dict[str, pd.DataFrame]:
        """The curves that this result brings along for comparison, by label."""
        return {}

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        if "moderator2" in self.settings:
            if against:
                raise SettingError("`against` takes results over one moderator. Draw each surface by itself.")
            kind = "map" if self.settings.get("geographic") else "surface"
            return {
                kind: ("Estimates, left blank where there are no pairs.", partial(surface, self)),
                "slices": ("Slices through the surface, with their intervals.", partial(slices, self, truth)),
            } | {key: own for key, own in super()._figures((), None).items() if key == "rescaling"}
        found, curves = super()._figures(against, truth), {self.label: self.plotted()}
        if "bands" in self.tables:
            found["bands"] = (
                "Each source, with a band that holds its whole curve.",
                partial(source_plots.bands, self, truth),
            )
        for other in against:
            if not isinstance(other, Along) or other.moderators != self.moderators:
                raise SettingError("`against` takes curves and parametric fits over the same moderator.")
            curves[other.label + " " * list(map(str.strip, curves)).count(other.label)] = other.plotted()
        if len(curves := curves if against else curves | self._others()) == 1:
            return found
        both: Figures = {
            "overlay": ("The curve and the parametric fits.", partial(overlay, self, curves, truth)),
            "beside": ("The curve beside the parametric fits.", partial(beside, self, curves, truth)),
        }
        return both | found if against else found | both


class Evidence(NamedTuple):
    """The errors of an estimate of the `smoothed` curve and of the `true` one; and the `averages` that its smoothing
    makes of any functions of the moderator."""

    smoothed: Uncertainty
    true: Uncertainty
    averages: Callable[[Callable[[Array], Array]], Array]


def contrast_ends(between: Sequence[Any]) -> Sequence[Any]:
    if len({np.shape(np.array(ends, dtype=object)) for ends in between} | {(2,), (2, 2)}) > 2:
        raise SettingError("Each contrast is two targets, as in contrasts((20, 60)) or, in a plan, [[20, 60]].")
    return between


def by_column(table: pd.DataFrame, column: str, label: str) -> dict[str, pd.DataFrame]:
    return {label.format(value): part.drop(columns=column) for value, part in table.groupby(column, sort=False)}


class Flexible(Along, ABC):
    """Each method returns a table, which then joins the summary, plots and saved files."""

    steps: ClassVar[tuple[str, ...]] = (*Fitted.steps, "bands", "contrasts", "shape_tests", "parametric")
    captions: ClassVar[dict[str, str]] = {"parametric_tests": "Tests in the parametric models"}
    _parametric: Callable[..., Fitted]  # fits Purcell's model to the same data

    @abstractmethod
    def _evidence(self, targets: Array | None) -> Evidence:
        """That at these targets, or at those where shapes are tested."""

    def _changing(self, fits: Fits) -> Array:
        """The quantities whose change is G×E, which leaves out the means and whatever is held constant."""
        free = {p.name for p in fits.problem.structure.table.parameters} - set(self._constant())
        return fits.quantities.tested & ~fits.locations & [bool(q.value.symbols & free) for q in fits.quantities]

    def _constant(self) -> Iterable[str]:
        """The parameters that are the same at all targets."""
        return self.settings.get("equal", ())

    def _moderated(self, fits: Fits) -> tuple[Array, pd.DataFrame]:
        """Those quantities, and a row that names each."""
        if fits.columns < 2:
            raise SettingError("A test of the curve needs at least two targets.")
        if not (wanted := self._changing(fits)).any():
            raise SettingError("The model has no components or definitions to test. Add source lines or definitions.")
        return wanted, long_table(identities(fits.quantities, wanted), None, {})

    def _of_bands(self) -> Uncertainty:
        return self._state().errors

    @Step
    def bands(self, seed: int = 1) -> pd.DataFrame:
        """Simultaneous confidence bands.

        Parameters
        ----------
        seed
            That of the simulated errors.

        Returns
        -------
        pandas.DataFrame
            Like `components`, but `lower` and `upper` cover a whole curve with the result's `level`.
        """
        errors, level = self._state().errors, self.settings["level"]
        wanted, most = errors.fits.quantities.tested, 67 * len(self._along.names) ** 2
        band, own = bands(self._of_bands(), wanted, level, most, seed), wald_intervals(errors, critical_value(level))
        lower, upper = np.fmin(band[0], own[0])[wanted], np.fmax(band[1], own[1])[wanted]
        return self._long(wanted, {"estimate": errors.value[wanted], "lower": lower, "upper": upper})

    def _shape_tests(self, evidence: Evidence, seed: int) -> pd.DataFrame:
        (wanted, names), moderator = self._moderated(evidence.smoothed.fits), self._along
        # Smoothing leaves a straight line's values at the weighted means of the moderator, not at the targets.
        shapes = {name: evidence.averages(functions) for name, functions in moderator.shapes().items()}
        found = shape_tests(
            evidence.smoothed, wanted, [*shapes.values()], moderator.tested ** len(moderator.names), seed
        )
        parts = (
            names.assign(hypothesis=name, statistic=statistic[wanted], p_value=p_value[wanted])
            for name, (statistic, p_value) in zip(shapes, found, strict=True)
        )
        return pd.concat(parts, ignore_index=True)

    @Step
    def shape_tests(self, seed: int = 1) -> pd.DataFrame:
        """For each quantity, tests that its curve is flat and that a straight line is enough.

        With two moderators there are also tests of each and of their interaction.

        Parameters
        ----------
        seed
            That of the simulated errors.

        Returns
        -------
        pandas.DataFrame
            The `statistic` and `p_value` of each `hypothesis`, and for those of moderation `p_value_any_scale`.
        """
        return self._checked(lambda own: own._shape_tests(own._evidence(None), seed))

    @abstractmethod
    def _equality_tests(self) -> list[dict[str, object]]:
        """Rows of `tests` for the parameters that were held equal."""

    @one_thread
    def _tests(self, shapes: bool) -> pd.DataFrame:
        """The table `tests`: of any `shapes`, and of any parameters that were held equal."""
        parts = (
            [self._shape_tests(self._evidence(None), 1)]
            if shapes and self._changing(self._state().errors.fits).any()
            else []
        )
        parts += [pd.DataFrame(self._equality_tests())] if self.settings.get("equal") else []
        return (
            pd.concat(parts, ignore_index=True)
            if parts
            else pd.DataFrame(columns=["quantity", "hypothesis", "statistic", "p_value"])
        )

    @Step
    def contrasts(self, *between: Sequence[Any]) -> pd.DataFrame:
        """Differences along the curve.

        Parameters
        ----------
        between
            Pairs of targets (from, to). By default they are the paper's: overall (−2 to 2 SD), low (−2 to −1),
            mid (−0.5 to 0.5) and high (1 to 2), shrunk to the default targets where the data do not reach so far.
            With two moderators, each goes from −1 to 1 SD at the other's mean, within the same range.

        Returns
        -------
        pandas.DataFrame
            For each `contrast` and quantity, the `estimate` with its `se`, interval and `p_value`.
        """
        return self._contrasts(between, self._evidence)

    def _contrasts(self, between: Sequence[Any], evidence_at: Callable[[Array], Evidence]) -> pd.DataFrame:
        moderator, state = self._along, self._state()
        for ends in contrast_ends(between):
            moderator.targets(ends)
        spans = {" to ".join(map(_named, ends)): ends for ends in (np.array(ends, dtype=float) for ends in between)}
        spans = spans or moderator.contrasts()
        inside = {name: ends for name, ends in spans.items() if moderator.inside(ends).all()}
        assert state.targets is not None
        targets = moderator.placed(np.concatenate([*inside.values()] or [state.targets.values[:1]])).values
        evidence, parts = evidence_at(targets), []
        fits, points = evidence.true.fits, moderator.points(targets)[:, None]
        wanted, places = (
            self._changing(fits) | (fits.quantities.tested & fits.locations & ("moderating" not in self.settings)),
            [np.abs(points - moderator.points(s)).sum(2).argmin(0) for s in spans.values()],
        )
        found = (differences(errors, wanted, places, self.settings["level"]) for errors in evidence[:2])
        for (name, span), ends, smoothed, true in zip(spans.items(), places, *found, strict=True):
            estimate = np.diff(fits.estimates.value[wanted][:, ends])[:, 0] * (1 if name in inside else np.nan)
            columns = {"estimate": estimate, "se": smoothed[1] + 0 * estimate}
            reach = np.diff(fits.quantities.limits[:, wanted, 0], axis=0)[0]  # nothing changes by more than its range
            columns["lower"] = np.minimum(true[0] - true[2], estimate).clip(-reach, reach)
            columns["upper"] = np.maximum(true[0] + true[2], estimate).clip(-reach, reach)
            flaws = np.broadcast_arrays(
                name not in inside, not fits.usable[ends].all(), np.isnan(estimate), fits.sparse[ends].any()
            )
            status = np.select(flaws, ["outside the data", "failed", "undefined", "sparse"], "ok")
            about = {"contrast": name} | numbered("from", span[0]) | numbered("to", span[1])
            columns |= {"p_value": smoothed[3] + 0 * estimate, "status": status}
            parts.append(pd.DataFrame(about | identities(fits.quantities, wanted) | columns))
        return pd.concat(parts, ignore_index=True)

    @partial(Step, table="parametric_tests")
    def add_parametric(self, *degrees: int, **options: Any) -> pd.DataFrame:
        """Fit Purcell's model at the same targets, for the comparison plots.

        Parameters
        ----------
        degrees, options
            As in `parametric`, with a fit of each degree. The default is a straight line.

        Returns
        -------
        pandas.DataFrame
            The `tests` of each `fit`. Their estimates join the result as the table `parametric`.
        """
        targets = self._state().targets
        common: dict[str, Any] = {
            key: self.settings[key] for key in ("level", "pair_mean", "geographic") if key in self.settings
        }
        common["targets"] = targets and targets.values
        lines = [self._parametric(degree=degree, **common | options) for degree in degrees or (1,)]
        self.settings["parametric"] = list(degrees or (1,))
        self.tables["parametric"] = pd.concat([own.plotted().assign(fit=own.label) for own in lines], ignore_index=True)
        return stacked({line.label: line.tests for line in lines}, "fit")

    def _follow(self, steps: Mapping[str, Any], progress: bool) -> None:
        super()._follow(steps, progress)
        for name in filter(steps.get, ("bands", "shape_tests")):
            getattr(self, name)(steps.get("seed", 1))
        if contrasts := steps.get("contrasts"):
            self.contrasts(*([] if contrasts is True else contrasts))
        if degrees := listed(steps.get("parametric")):
            self.add_parametric(*degrees)

    def _others(self) -> dict[str, pd.DataFrame]:
        return by_column(self.tables["parametric"], "fit", "{}") if "parametric" in self.tables else {}

    def _sections(self) -> Iterator[Section]:
        yield from super()._sections()
        if tests := [self.tables[name] for name in ("shape_tests", "tests") if name in self.tables]:
            equal = (table := pd.concat(tests, ignore_index=True)).hypothesis == "equal"
            captions = "Tests of the curve's shape (p)", "Tests of what was held equal (p)"
            yield from (
                (c, p_values(table[rows])) for c, rows in zip(captions, (~equal, equal), strict=True) if rows.any()
            )
        if "contrasts" in self.tables:
            table = self.tables["contrasts"]
            yield from by_kind(table, ["contrast", *table.filter(regex="^(from|to)2?$")], ": contrasts (SE)")

    def _own_methods(self) -> Iterator[str]:
        if equal := ", ".join(self.settings.get("equal", ())):
            yield f"Across the targets, {equal} were held equal, which a robust score test checked."
        if any(
            "hypothesis" in self.tables.get(name, ()) and (self.tables[name].hypothesis == "flat").any()
            for name in ("tests", "shape_tests")
        ):
            yield (
                "Tests that a quantity was flat or a straight line compared its mean squared standardised distance "
                "from that shape with simulated errors of the curve."
            )
        if "bands" in self.settings:
            yield "Simultaneous bands come from simulated errors of the whole curve."
        if "contrasts" in self.settings:
            yield "Contrasts between two values of the moderator allowed for the covariance of their estimates."
        if degrees := ", ".join(map(str, self.settings.get("parametric", ()))):
            yield f"Parametric models of degree {degrees} (Purcell, 2002) were fitted by maximum likelihood."
            yield from super()._own_methods()
        else:
            yield from (sentence for sentence in super()._own_methods() if sentence != SCALED_TESTS)


def _named(target: Array) -> str:
    return f"{target:g}" if not target.ndim else f"({target[0]:g}, {target[1]:g})"
