"""The saturated model, against which others are measured."""

from itertools import combinations

from ..syntax.algebra import symbol
from .table import Kin, PairTable, Parameter, Row, Variable


def saturate(table: PairTable, equal: frozenset[str] = frozenset(), every_slope: bool = False) -> PairTable:
    """The saturated model of a table's groups and variables: every mean, variance and covariance is free.

    `equal` may hold "twin means", "group means", "twin variances", "group variances" and "twin covariances".
    In a whole pair's
    script, or with `every_slope`, every variable is regressed on every covariate, as lavaan does. Otherwise, and for
    a sex that gives each its own mean, the slopes stay as they are.
    """
    rows: list[Row] = []
    parameters: dict[str, Parameter] = {}
    definitions = {}

    def free(group: int, lhs: str, op: str, rhs: str, kind: str, label: str) -> None:
        parameters.setdefault(label, Parameter(label, kind, (lhs, rhs)))
        rows.append(Row(group, lhs, op, rhs, symbol(label)))

    for group, kin in enumerate(table.kins):

        def label(what: str, variable: Variable, kin: Kin = kin) -> str:
            who = variable.trait if f"twin {what}s" in equal else variable.name
            sex = kin.sexes[variable.member - 1 : variable.member]
            where = sex if f"group {what}s" in equal else kin.name + sex * (who == variable.trait and kin.sexes == "FM")
            return f"{what} {who} ({where})" if where else f"{what} {who}"

        for variable in table.observed:
            free(group, variable.name, "~1", "", "mean", label("mean", variable))
            free(group, variable.name, "~~", variable.name, "variance", label("variance", variable))
            for covariate in table.covariates:
                own = covariate.member in (0, variable.member) and variable.name in table.reach[covariate.name]
                cell = (group, variable.name, "~", covariate.name, "slope")
                if table.whole_pair or (every_slope and covariate not in table.sex_columns):
                    free(*cell, f"{variable.name}~{covariate.name} ({kin.name})")
                elif own:
                    stem = covariate.name.removesuffix(f"_T{covariate.member}")
                    sex = kin.sexes and f" ({kin.sexes[variable.member - 1]})"
                    free(*cell, f"{variable.trait}~{stem}{sex}")
        for first, second in combinations(table.observed, 2):
            name = f"covariance {first.name}, {second.name} ({kin.name})"
            how = "within person" if first.member == second.member else "cross-twin"
            if alike := "twin covariances" in equal and first.trait != second.trait:
                name = f"{how} covariance {', '.join(sorted([first.trait, second.trait]))} ({kin.name})"
            free(group, first.name, "~~", second.name, "covariance", name)
            correlation = symbol(name) * (symbol(label("variance", first)) * symbol(label("variance", second))) ** -0.5
            if alike:
                definitions[how] = correlation
            elif first.trait == second.trait and (first.member, second.member) == (1, 2):
                definitions[f"r{kin.name} {first.trait}"] = correlation
    labels = tuple((name, symbol(name)) for name in parameters)
    cells = (tuple(rows), tuple(parameters.values()), labels, tuple(definitions.items()))
    return PairTable(
        table.kins, table.observed, table.covariates, *cells, whole_pair=table.whole_pair, saturated=True, sex=table.sex
    )
