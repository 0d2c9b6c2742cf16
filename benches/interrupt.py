#!/usr/bin/env python3
"""Measure how long Ctrl-C takes to stop each of many long computations.

usage: interrupt.py BINARY [TEXT]      (TEXT picks the computations that hold it)

Each is interrupted at ever later moments, until it ends by itself first. Exits 1 if any delay passes a second.
"""

from __future__ import annotations

import signal
import subprocess
import sys
import tempfile
import time

MOMENTS = [0.05, 0.4, 1.0, 2.0, 4.0, 7.0]
LONG = "x = sin(1:3e7)"
WORDS = "x = text(round(1e6 * sin(1:1e7)))"
TABLE = "d = table(x = sin(1:1e7), y = cos(1:1e7), g = (1:1e7) % 1e6, h = (1:1e7) % 50)"
SQUARE = "X = matrix(draw(normal(), 3500^2), 3500); y = draw(normal(), 3500); x = X[:, 1]"
TALL = "X = matrix(draw(normal(), 4e7), 5e4); y = draw(normal(), 5e4); g = factor((1:5e4) % 4)"
CROSS = 'c = simulate_cross(3000, type = "f2", chromosomes = 20, spacing = 0.2)'
SMOOTHS = " + ".join(f"s(X[:, {j}], k = 600)" for j in range(1, 7))

WORK = {
    LONG: [
        "sort(x)", "order(x)", "rank(x)", "unique(x)", "counts(x)", "text(x)", "summary(x)", "median(x)",
        "shuffle(x)", "contains(x, x)", "lgamma(x)", "abs(x)^x", "cdf(student(3), x)", "map(x, abs)",
        'save(boxplot(x), "a.svg")', 'save(hist(x), "a.svg")', 'save(scatter(x, x), "a.svg")',
        'save(x, "a.json")', "ml_normal(x)",
    ],
    WORDS: ["sort(x)", "factor(x)", "number(x)", "upper(x)", 'split(x, "0")', 'replace(x, "0", "o")'],
    TABLE: [
        'sort(d, ["g", "x"])', 'group(d, "g", nrow)', 'join(d, select(d, "x"), "x")', 'save(d, "a.csv")',
        'save(plot(d), "a.svg")', "loess(y ~ x, d)", "spline(y ~ x, d)", "gam(y ~ s(x) + lo(g), d)",
        "cv(lm(y ~ x, d))", "lm(y ~ factor(h), d)", 'save(plot(lm(y ~ x, d)), "a.svg")',
        "nls(y ~ a * exp(b * x), d, start = {a: 1, b: 1})", "explain(lm(y ~ x, d))",
    ],
    TABLE + '; save(d, "a.csv"); save(d, "a.json")': ['load("a.csv")', 'load("a.json")'],
    SQUARE: [
        "svd(X)", "inv(X)", "det(X)", "X @ X", "cor(X)", "pca(X)", "lm(y ~ 0 + X).se", "ridge(y ~ X)", "lasso(y ~ X)",
        f"gam(y ~ {SMOOTHS})", "smoother(loess(y ~ x, span = 0.5))", 'subsets(y ~ X, method = "forward")',
    ],
    TALL: [
        "lm(y ~ X).leverage", "glm(y > 0 ~ X)", "glm(g ~ X)", "lda(g ~ X)", "pls(g ~ X)", "pcr(y ~ X)", "lasso(g ~ X)",
        "step(lm(y ~ ., cbind(table(y = y), X)))", "explain(lm(y ~ X))",
    ],
    CROSS: [
        'scan(c, "y")', 'permute(scan(c, "y", method = "hk"))', 'find_loci(c, "y")', "check_cross(c)",
        'save(c, "a.csv")',
    ],
}  # fmt: skip


def delay(binary: str, setup: str, work: str, moment: float) -> float | None:
    """Seconds from Ctrl-C to the exit, or None if the work had ended."""
    with tempfile.TemporaryDirectory() as folder:
        code = f'{setup}; print("go"); {"" if work.startswith("save") else "result = "}{work}'
        command = [binary, "--dir", folder, "-e", code]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as program:
            assert program.stdout and program.stderr and program.stdout.readline() == "go\n"
            try:
                if program.wait(moment) != 0:
                    sys.exit(f"{work} failed:\n{program.stderr.read()}")
                return None
            except subprocess.TimeoutExpired:
                pressed = time.monotonic()
                program.send_signal(signal.SIGINT)
                program.wait()
                return time.monotonic() - pressed


def main() -> int:
    binary, wanted, worst = sys.argv[1], "".join(sys.argv[2:]), 0.0
    for setup, works in WORK.items():
        for work in (work for work in works if wanted in work):
            longest = 0.0
            for moment in MOMENTS:
                if (found := delay(binary, setup, work, moment)) is None:
                    break
                longest = max(longest, found)
            print(f"{longest:5.2f} s  {work[:70]}", flush=True)
            worst = max(worst, longest)
    return int(worst > 1)


if __name__ == "__main__":
    sys.exit(main())
