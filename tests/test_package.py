import inspect
import json
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tabthink
from support.llm_server import LLMServer
from support.query_llm import TEXTS, Reader, request
from support.tables import tabthink as run_command

ROOT = Path(__file__).parents[1]
LAYERS = ("api", "views", "evaluation", "graph", "agents", "tools", "store")
TRAINING_LIBRARIES = {
    *("catboost", "faiss", "joblib", "lightgbm", "matplotlib", "numba", "optuna", "sklearn"),
    *("torch", "xgboost"),
}


def test_the_wheel_holds_every_module_and_asset_and_nothing_else():
    for layer in LAYERS:
        shutil.copytree(
            ROOT / layer, Path("source", layer), ignore=shutil.ignore_patterns("__pyc*")
        )
    for file in (*ROOT.glob("*.py"), ROOT / "py.typed"):
        shutil.copy(file, "source")
    expected = {
        f"tabthink/{path.relative_to('source').as_posix()}"
        for path in Path("source").rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")

    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "-x",
        "-o",
        "dist",
        "source",
    ]
    subprocess.run(build, check=True, capture_output=True)

    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "tabthink.cli", "--help"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "langgraph", "numpy", "polars", "duckdb"}
    assert "predict" in done.stdout


def test_predicting_imports_no_library_that_only_trains():
    rows = np.random.default_rng(0).normal(size=(60, 2))
    pd.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "y": rows.sum(axis=1)}).to_csv("rows.csv")
    models = "xgboost,lightgbm,catboost,extra_trees,linear,mlp"
    options = "--target", "y", "--preset", "fast", "--models", models, "--jobs", 1
    run_command("fit", "rows.csv", "--out", "model", *options)
    command = [sys.executable, "-X", "importtime", "-m", "tabthink.cli", "predict", "model"]
    done = subprocess.run(
        [*command, "rows.csv", "--out", "out.csv"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert len(pd.read_csv("out.csv")) == 60
    assert "langgraph" in imported
    assert not imported & {"torch", "pandas", "sklearn", "catboost", "xgboost", "scipy.optimize"}


def test_asking_imports_no_library_that_trains():
    Path("players.txt").write_text("\n".join(TEXTS))
    command = [sys.executable, "-X", "importtime", "-m", "tabthink.cli", "ask", "players.txt"]
    with LLMServer(Reader({"How many?": request("count")})) as server:
        options = ["How many?", "--llm", "scripted", "--base-url", server.url, "--json"]
        done = subprocess.run([*command, *options], check=True, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert json.loads(done.stdout)["answer"] == 4
    assert not imported & TRAINING_LIBRARIES


def test_your_own_sql_imports_nothing_of_an_llms():
    Path("sales.csv").write_text("city,amount\nOslo,2\nRome,3\n")
    command = [sys.executable, "-X", "importtime", "-m", "tabthink.cli", "ask", "sales.csv"]
    options = ["--sql", "SELECT sum(amount) FROM sales", "--json"]
    done = subprocess.run([*command, *options], check=True, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert json.loads(done.stdout)["answer"] == 5
    unneeded = {"langgraph", "langchain_core", "langsmith", "openai", "httpx2", "aiohttp"}
    unneeded |= {
        "pandas",
        "scipy",
        "jinja2",
        "psycopg",
        "pyrate_limiter",
        "tabthink.evaluation.suites.report",
    }
    assert not imported & {*unneeded, *TRAINING_LIBRARIES}


def test_no_two_public_classes_share_a_name():
    mirrored = ROOT / "tools/pool/networks/frozen.py"  # A network's stored form has its name.
    files = [file for layer in LAYERS for file in (ROOT / layer).rglob("*.py") if file != mirrored]
    names = Counter(
        name for file in files for name in re.findall(r"(?m)^class ([A-Z]\w*)", file.read_text())
    )
    assert names["FittedModel"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_every_public_name_can_be_imported():
    assert [getattr(tabthink, name).__name__ for name in tabthink.__all__] == tabthink.__all__


@pytest.mark.parametrize("name", [name for name in tabthink.__all__ if "Error" not in name])
def test_a_public_name_has_an_example_and_says_what_each_parameter_is(name):
    public = getattr(tabthink, name)
    text = public.__doc__ + (tabthink.tabulate.__doc__ if name.endswith("ask") else "")
    named = [
        p.name for p in inspect.signature(public).parameters.values() if p.kind != p.VAR_KEYWORD
    ]
    assert [each for each in named if not re.search(rf"\b{each}(`|[a-z_, ]*:)", text)] == []
    assert "Example:" in public.__doc__


def test_the_version_is_printed():
    assert run_command("--version").out == f"tabthink {tabthink.__version__}\n"
