"""What the scripts that rerun simulations share: their options, their workers and their output folder."""

import argparse
import time
from pathlib import Path

from losem_sem.reporting.style import legend, styled
from losem_sem.support.workers import run_jobs


class Run:
    def __init__(self, description, folder, **own):
        """`own` are further options, with their defaults."""
        parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        parser.add_argument("--quick", action="store_true", help="a few replicates, to see that it runs")
        parser.add_argument("--out", default=folder, help=f"the folder for figures and results.md (default: {folder})")
        parser.add_argument("--workers", type=int, default=2)
        for name, default in own.items():
            several = {"nargs": "+", "type": type(default[0])} if isinstance(default, list) else {"type": type(default)}
            parser.add_argument(f"--{name}", default=default, help=f"default: {default}", **several)
        options = self.options = parser.parse_args()
        self.quick, self.out, self._workers = (
            options.quick,
            Path(options.out),
            1 if options.quick else options.workers,
        )
        self.out.mkdir(parents=True, exist_ok=True)
        self._sections, self._start = [], time.perf_counter()

    def map(self, function, jobs):
        """`function(*job)` for each job, in order."""
        return [outcome for _, outcome in sorted(run_jobs(function, jobs, self._workers), key=lambda done: done[0])]

    def figure(self, name, draw, *arguments):
        with styled():
            figure = draw(*arguments)
            if not figure.legends:
                legend(figure)
        (self.out / f"{name}.png").write_bytes(figure.render("png"))

    def table(self, caption, table):
        self._sections.append(f"## {caption}\n\n{table.round(3).to_markdown(index=False)}\n")

    def finish(self):
        text = "\n".join(
            [*self._sections, f"This took {time.perf_counter() - self._start:.0f} s on {self._workers} worker(s).\n"]
        )
        (self.out / "results.md").write_text(text, "utf-8")
        print(text)
