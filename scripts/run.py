"""Run something from a clone, after setting up its own environment in .venv if that is missing or out of date.

python3 scripts/run.py demo         a study of the Australian twins' BMI over age
python3 scripts/run.py manual       the manual as a site, in site/
python3 scripts/run.py tests        the tests; further arguments go to pytest
python3 scripts/run.py simulations  the longer tests of size, power and convergence
python3 scripts/run.py MODULE ...   any module there, such as ruff, mypy or losem_sem
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

OLDEST = (3, 15)
ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PYTEST = ["pytest", "-q", "-n", "auto", "--maxprocesses", "4", "--dist", "worksteal", "--rootdir", str(ROOT)]
SHORTHANDS = {
    "demo": ["losem_sem", "demo"],
    "manual": ["mkdocs", "build", "--config-file", str(ROOT / "scripts" / "mkdocs.yml")],
    "tests": PYTEST,
    "simulations": [*PYTEST, "-m", "simulation"],
}


def set_up(extra):
    """Install the package, with an extra if one is named, unless this setup.cfg was installed already."""
    wanted = f"{ROOT}\n{(ROOT / 'setup.cfg').read_text()}"
    stamps = [HOME / f"installed-{name}" for name in (extra or "plain", "test")]
    if any(stamp.exists() and stamp.read_text() == wanted for stamp in stamps):
        return
    print(f"Setting up {HOME} (once) ...", file=sys.stderr, flush=True)
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True)
    if subprocess.call([PYTHON, "-c", f"import sys; sys.exit(sys.version_info < {OLDEST})"]):
        sys.exit(f"{HOME} was made with an older Python. Delete that folder, and run this again.")
    target = f"{ROOT}[{extra}]" if extra else str(ROOT)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--editable", target], check=True)
    stamps[0].write_text(wanted)


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.version_info < OLDEST:
        sys.exit(f"losem-sem needs Python {OLDEST[0]}.{OLDEST[1]} or later.")
    command, *arguments = sys.argv[1:]
    try:
        set_up("" if command in ("demo", "losem_sem") else "test")
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed; see the message above. It needs the venv module and access to PyPI.")
    folder = ROOT if command in ("tests", "simulations") else None
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the libraries are compiled when first used, not when installed
    sys.exit(subprocess.call([PYTHON, "-m", *SHORTHANDS.get(command, [command]), *arguments], cwd=folder))


if __name__ == "__main__":
    main()
