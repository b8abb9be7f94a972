"""The manual's Python and shell blocks run as they stand. docs/contributing.md has the rules for writing them."""

import argparse
import ast
import contextlib
import functools
import importlib
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest
import tyro

import aurora_jax.cli
import cora_jax.cli

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "convert/README.md", "train/README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
FENCE = re.compile(
    r"^(?: *<!-- not run: (?P<reason>.+) -->\s+)? *```(?P<language>\w*)\n(?P<code>(?s:.*?))^ *```$", re.M
)
COMMANDS = {"aurora-jax": aurora_jax.cli.main, "cora-jax": cora_jax.cli.main}
ABSENT = {"chronos", "datasets", "fev", "gluonts", "torch"}  # Packages that the development environment may lack.


class Block(NamedTuple):
    page: str
    line: int
    language: str
    code: str
    reason: str | None

    def parsed(self):
        return ast.parse("\n" * self.line + self.code, str(ROOT / self.page))  # so that a traceback shows the page


def blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return [
        Block(page, text.count("\n", 0, m.start("code")), m["language"], textwrap.dedent(m["code"]), m["reason"])
        for m in FENCE.finditer(text)
    ]


def each(language):
    chosen = [block for page in PAGES for block in blocks(page) if block.language == language]
    return pytest.mark.parametrize("block", chosen, ids=lambda block: f"{block.page}:{block.line}")


@contextlib.contextmanager
def unless_absent():
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in ABSENT:
            raise


class Accepted(BaseException):
    """Stops a program once it has parsed its arguments."""


@pytest.fixture
def parse_only(monkeypatch):
    def stop(*args, **kwargs):
        raise Accepted

    cli, parse = tyro.cli, argparse.ArgumentParser.parse_args
    monkeypatch.setattr(tyro, "cli", lambda run, **kw: cli(functools.wraps(run)(lambda *a, **k: stop()), **kw))
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", lambda *args: stop(parse(*args)))


@pytest.mark.parametrize("page", PAGES)
def test_no_block_escapes_by_its_label(page):
    assert {block.language for block in blocks(page)} <= {"python", "sh", "toml", "json", "csv", "text", "mermaid", ""}


@each("python")
def test_python_parses_and_its_imports_exist(block):
    for node in ast.walk(block.parsed()):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("aurora_jax", "cora_jax")):
            with unless_absent():
                exec(ast.unparse(node), {})


@each("sh")
@pytest.mark.usefixtures("parse_only")
def test_command_lines_are_accepted(block, monkeypatch):
    subprocess.run(["bash", "-n"], input=block.code, text=True, check=True)
    for line in re.findall(r"^(?:aurora-jax|cora-jax|python \S+\.py) ?.*", block.code.replace("\\\n", ""), re.M):
        program, *arguments = shlex.split(re.split(r" (?:\d?>|[<|&])", line)[0], comments=True)
        if program in COMMANDS:
            with pytest.raises(Accepted):
                COMMANDS[program](arguments)
        elif block.reason:
            script = ROOT / arguments[0]
            monkeypatch.syspath_prepend(script.parent)
            monkeypatch.setattr(sys, "argv", arguments)
            with unless_absent(), pytest.raises(Accepted):
                runpy.run_path(str(script), run_name="__main__")


@pytest.mark.slow
@pytest.mark.hub
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(b.language in ("python", "sh") and not b.reason for b in blocks(page))]
)
def test_a_page_runs(page, tmp_path, monkeypatch):
    for folder in "benchmarks", "convert", "docs", "examples", "train":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    variables = {"__name__": __name__}
    for block in blocks(page):
        importlib.invalidate_caches()  # An earlier block may have written a module.
        if block.language == "sh" and not block.reason:
            subprocess.run(["bash", "-euo", "pipefail", "-c", block.code], stdin=subprocess.DEVNULL, check=True)
        elif block.language == "python" and not block.reason:
            with unless_absent():
                exec(compile(block.parsed(), ROOT / page, "exec"), variables)
