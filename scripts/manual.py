"""Bring what the manual shows up to date: printed output, pictures, notebooks and the reference.

    python scripts/manual.py [PAGE ...]

A ```text block straight after an example is what that prints. A picture that an example writes replaces the one of its
name in docs/images. The tests run the same examples, and fail if the stored output differs.
"""

import contextlib
import inspect
import io
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

import losem_sem as ls
from losem_sem.cli.main import main as command

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
NOTEBOOKS = sorted((DOCS / "notebooks").glob("*.ipynb"))
EXAMPLE = re.compile(r"(```(python|sh|toml|csv)\n(.*?)```)(\n\n```text\n.*?```)?", re.DOTALL)


def printed(work):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        work()
    return output.getvalue()


def shell(line):
    line, _, file = line.removeprefix("losem ").partition(" > ")

    def work():
        try:
            command(shlex.split(line))
        except SystemExit as end:
            if end.code:
                raise RuntimeError(f"`losem {line}` exits with {end.code}") from None

    text = printed(work)
    return "" if file and Path(file).write_text(text, "utf-8") else text


def with_output(text):
    """A page after its examples have run in the current folder. The first line of a data block names its file."""
    names = {}

    def run(match):
        example, language, code, shown = match.groups()
        if language in ("toml", "csv"):
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code.partition("\n")[2])
            return match[0]
        output = "".join(map(shell, code.splitlines())) if language == "sh" else printed(lambda: exec(code, names))
        return example + (f"\n\n```text\n{re.sub(' +$', '', output.rstrip(), flags=re.M)}\n```" if shown else "")

    return EXAMPLE.sub(run, text)


def entry(name, thing, depth):
    """A docstring in NumPy's style, as Markdown."""
    opening, *sections = re.split(r"\n\n(\w+)\n-{3,}\n", inspect.getdoc(thing))
    shown = inspect.signature(thing).parameters.values() if callable(thing) else None
    given = [str(p.replace(annotation=p.empty)) for p in shown or () if p.name != "self"]
    call = textwrap.fill(f"{name}({', '.join(given)})", 100, subsequent_indent="    ") if shown is not None else name
    parts = [f"{'#' * depth} {name.rpartition('.')[2]}", f"```\n{call}\n```", opening]
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        items = [(key, " ".join(words.split())) for key, words in re.findall(r"^(\S.*)((?:\n    .*)*)", body, re.M)]
        if heading == "Examples":
            parts.append(f"```pycon\n{body}\n```")
        elif heading == "Returns":
            parts += [f"Returns `{key}`. {words}".strip() for key, words in items]
        else:
            parts.append("\n".join(f"- `{key}`: {words}" for key, words in items))
    return "\n\n".join(parts)


def reference():
    from losem_sem.results.curve import Curve

    parts = ["# Reference\n\nMade from the docstrings by `scripts/manual.py`. [The interface](api.md) is the overview."]
    parts += [entry(f"ls.{name}", getattr(ls, name), 2) for name in sorted(ls.__all__) if name[0].islower()]
    classes = {"TwinData": ls.TwinData, "TwinModel": ls.TwinModel, "result": Curve}
    for name, kind in classes.items():
        own = "## Methods of results\n\nA curve has them all." if kind is Curve else entry(f"ls.{name}", kind, 2)
        members = ((key, getattr(kind, key)) for key in METHODS[name].split())
        parts += [own, *(entry(f"{name}.{key}", inspect.unwrap(member), 3) for key, member in members)]
    return "\n\n".join(parts) + "\n"


METHODS = {
    "TwinData": "from_moments excluding without_zygosity",
    "TwinModel": "drop equate",
    "result": "save plot to_latex diagram bootstrap permutation_test bands shape_tests contrasts bandwidths "
    "add_parametric fit_indices semopy_model",
}


def executed(path, folder):
    """A notebook with fresh outputs, and nothing that differs from run to run."""
    import nbclient
    import nbformat

    notebook = nbclient.execute(nbformat.read(path, 4), cwd=str(folder), timeout=120, record_timing=False)
    notebook.metadata.pop("language_info", None)
    return notebook


def main():
    import nbformat

    chosen = [Path(name).resolve() for name in sys.argv[1:]] or [*PAGES, *NOTEBOOKS]
    (DOCS / "reference.md").write_text(reference(), "utf-8")
    for page in chosen:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            if page.suffix == ".ipynb":
                nbformat.write(executed(page, folder), page)
            elif "```text" in (text := page.read_text("utf-8")) or "images/" in text:
                page.write_text(with_output(text), "utf-8")
            for picture in Path().glob("*.png"):
                if f"images/{picture.name})" in page.read_text("utf-8"):
                    shutil.copy(picture, DOCS / "images")


if __name__ == "__main__":
    main()
