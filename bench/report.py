"""Rows of a Markdown table."""

import platform
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles

import psutil

HEADER = "| Figure | Measured | Target | |\n|---|---|---|---|"


@dataclass(frozen=True)
class Figure:
    name: str
    measured: str
    target: str = ""
    met: bool | None = None  # None if it has no target

    def __str__(self):
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.name} | {self.measured} | {self.target} | {verdict} |"


def under(name, value, limit, unit):
    return Figure(name, unit(value), f"under {unit(limit)}", value < limit)


def ratio(name, value, base, most):
    return Figure(name, f"{value / base:.2f} times", f"at most {most}", value <= base * most)


def ms(seconds):
    return f"{seconds * 1000:,.{int(seconds < 0.01)}f} ms"


def sec(seconds):
    return f"{seconds:.2f} s"


def mb(size):
    return f"{size / 1e6:.1f} MB"


def percent(share):
    return f"{share:.2%}"


def p95(samples):
    return quantiles(samples, n=20, method="inclusive")[-1]


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{psutil.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )
