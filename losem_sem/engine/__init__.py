"""semopy, and a model's implied moments with their derivatives. Nothing else imports semopy."""

import sys
from importlib import import_module


def _import_semopy() -> None:
    """Import semopy with its own imports of other libraries lazy.

    It asks for scikit-learn, SymPy, statsmodels and SciPy's distributions, which take a second and which our fits do
    not use. They still load when any part of semopy needs them.
    """

    def foreign(importer: str | None, imported: str, _names: object) -> bool:
        return str(importer).partition(".")[0] == "semopy" != imported.partition(".")[0]

    mode, chosen = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(foreign)
    sys.set_lazy_imports("all")
    try:
        import_module("semopy")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(chosen)


_import_semopy()
