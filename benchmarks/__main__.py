"""Runs nndsl beside its peers, checks that they give the same answers, and prints the ratios."""

import argparse
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path

from . import machine, report
from .results import NotRun, Result, merge, save


def parse_arguments(suites):
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="A ratio is the peer's time over nndsl's. A disagreement or a crash gives exit status 1; "
        "a missed target does not. Cases on published networks need the variable NNDSL_CORPUS.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(suites)}; all by default")
    add("--only", metavar="TEXT", default="", help="only the cases with this in their name")
    add("--dtype", choices=["float32", "float64"], help="both by default; some cases have only one type")
    add("--quick", action="store_true", help="small sizes, to see that everything runs; not for figures")
    add("--no-peers", action="store_true", help="time nndsl alone")
    add("--held-out", action="store_true", help="add the shapes kept out of tuning, as --markdown does")
    add("--json", metavar="FILE", help="write the results, for --from")
    add("--markdown", metavar="FILE", help="write the results as tables")
    add("--chart", metavar="FILE.svg", help="draw the speed-up over the best peer")
    add(
        "--from", dest="files", nargs="+", metavar="JSON", help="time nothing; merge these, the later winning"
    )
    options = parser.parse_intermixed_args()
    for name in options.suites:
        if name not in suites:
            parser.error(f"no suite is called {name}; there are {', '.join(suites)}")
    return options


def run(suites, options):
    from .measure import Settings

    description = machine.describe()
    print(description, flush=True)
    for suite in options.suites or suites:
        for case in suites[suite]:
            if options.only not in case.name or (
                case.held_out and not (options.held_out or options.markdown)
            ):
                continue
            fixed = case.dtype or options.dtype
            for dtype in [fixed] if fixed else ["float32", "float64"]:
                try:
                    result = case.run(Settings(dtype, options.quick, not options.no_peers))
                except NotRun as reason:
                    print(f"{suite:<13}{case.name:<43}skipped: {reason}", flush=True)
                    break
                except Exception as error:
                    traceback.print_exc(limit=-3)
                    result = Result(problems=[f"{type(error).__name__}: {error}"])
                if options.quick:
                    result.notes.append("quick run")
                yield replace(
                    result,
                    suite=suite,
                    case=case.name,
                    dtype=dtype,
                    held_out=case.held_out,
                    machine=description,
                )


def main():
    machine.prepare()
    from .suites import SUITES  # imports numpy, so it must follow `prepare`

    options = parse_arguments(SUITES)
    start, results = time.perf_counter(), []
    if options.files:
        wanted = options.suites or list(SUITES)
        found = [r for r in merge(options.files) if r.suite in wanted and options.only in r.case]
        source = sorted(found, key=lambda result: wanted.index(result.suite))
    else:
        source = run(SUITES, options)
    for result in source:
        print(report.line(result), flush=True)
        results.append(result)
        if options.json:  # after every case, so that an interrupted run keeps what it measured
            save(results, options.json)
    print(f"{report.summary(results)}; {time.perf_counter() - start:.0f} s")
    if options.markdown:
        Path(options.markdown).write_text(report.markdown(results), encoding="utf-8")
    if options.chart:
        from . import chart

        chart.draw(results, options.chart)
    return int(any(result.problems for result in results))


if __name__ == "__main__":
    sys.exit(main())
