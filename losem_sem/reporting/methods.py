"""The methods paragraph of a report, and the references that it cites."""

from .record import Record

REFERENCES = {
    "Briley et al., 2015": (
        "Briley, D. A., Harden, K. P., Bates, T. C., & Tucker-Drob, E. M. (2015). Nonparametric estimates of gene × "
        "environment interaction using local structural equation modeling. Behavior Genetics, 45."
    ),
    "Benyamin et al., 2006": (
        "Benyamin, B., Deary, I. J., & Visscher, P. M. (2006). Precision and bias of a normal finite mixture "
        "distribution model to analyze twin data when zygosity is unknown. Behavior Genetics, 36."
    ),
    "Holm's (1979)": (
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics, "
        "6, 65–70."
    ),
    "Li et al., 1991": (
        "Li, K.-H., Meng, X.-L., Raghunathan, T. E., & Rubin, D. B. (1991). Significance levels from repeated p-values "
        "with multiply-imputed data. Statistica Sinica, 1, 65–92."
    ),
    "Rubin, 1987": "Rubin, D. B. (1987). Multiple imputation for nonresponse in surveys. Wiley.",
    "Minka, 2001": (
        "Minka, T. P. (2001). Expectation propagation for approximate Bayesian inference. Proceedings of the 17th "
        "Conference on Uncertainty in Artificial Intelligence."
    ),
    "Purcell, 2002": (
        "Purcell, S. (2002). Variance components models for gene–environment interaction in twin analysis. "
        "Twin Research, 5, 554–571."
    ),
    "van der Sluis et al., 2012": (
        "van der Sluis, S., Posthuma, D., & Dolan, C. V. (2012). A note on false positives and power in G × E "
        "modelling of twin data. Behavior Genetics, 42, 170–186."
    ),
}
_ENGINES = {
    "fast": "semopy {} laid out each group's model, and losem-sem's own solver found the estimates.",
    "semopy": "semopy {} computed each group's covariances and their gradients, and its SLSQP solver found the "
    "estimates. Standard errors, intervals, tests and any refits were losem-sem's.",
}


def paragraph(record: Record) -> str:
    engine = _ENGINES[record.settings.get("engine", "fast")].format(record.versions["semopy"])
    return " ".join([*record._methods(), f"The software was losem-sem {record.versions['losem-sem']}: {engine}"])


def references(text: str) -> list[str]:
    return sorted((reference for citation, reference in REFERENCES.items() if citation in text), key=str.casefold)
