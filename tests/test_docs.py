"""The docs say what the product does: their code runs, and their policies are valid."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from jobguard import api
from jobguard.cli.main import COMMANDS
from jobguard.config.library import Library
from jobguard.config.sources import from_document
from jobguard.engine.catalog import Catalog
from jobguard.testing import play
from tests.support.site import jobguard, plugin_package

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", PAGES[page])


def test_the_tutorial(embedded_site):
    site = embedded_site
    (source, test), (project, policies) = blocks("tutorial.md", "python"), blocks("tutorial.md", "toml")
    ((kind, module),) = tomllib.loads(project)["project"]["entry-points"]["jobguard"].items()
    (site.folder / f"{module}.py").write_text(source)
    (site.folder / "test_tutorial.py").write_text(test)
    environment = plugin_package(site.folder, kind, f"from {module} import *")
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "test_tutorial.py"]
    done = subprocess.run(command, cwd=site.folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", f"{module}.py", "test_tutorial.py"]
    environment["MYPYPATH"] = str(ROOT)  # mypy does not follow an editable install.
    typed = subprocess.run(command, cwd=site.folder, env=os.environ | environment, capture_output=True, text=True)
    assert typed.returncode == 0, typed.stdout + typed.stderr

    site.live("", "Reindex", history=["succeeded"])
    site.write(policies)
    checked = site.run("check", "--job", "Reindex", **environment)
    assert checked.code == 10 and "succeeded recently" in checked.out


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"tutorial.md"}))
def test_policies_and_scenarios_are_valid(page):
    for block in blocks(page, "toml"):
        document = tomllib.loads(block)
        if "start" in document:
            assert play(block)["runs"]
        elif "project" not in document:
            assert Library([from_document(page, document)], Catalog()).problems() == []
    for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", PAGES[page]):
        assert ((ROOT if page == "README.md" else ROOT / "docs") / target).exists()


def test_every_option_in_the_docs_exists():
    helps = {}
    for command, rest in re.findall(r"jobguard ([a-z-]+)((?: [^`\n]*)?)", "\n".join(PAGES.values())):
        for option in re.findall(r" (--[a-z-]+)", rest) if command in COMMANDS else ():
            helps[command] = helps.get(command) or jobguard(command, "--help").out
            assert option in helps[command], (command, option)
    assert len(helps) > 10


def test_the_reference_is_current():
    """`jobguard plugins --markdown > docs/reference.md` writes it."""
    generated = jobguard("plugins", "--markdown").out.split("\n## ")
    others = [f"`{each['kind']}`" for each in jobguard("plugins", "--json").json if "(jobguard " not in each["from"]]
    assert (
        "\n## ".join(part for part in generated if not part.split("\n")[0].endswith(tuple(others)))
        == PAGES["reference.md"]
    )


def test_every_public_name_and_command_is_documented():
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", PAGES["plugins.md"])] == []
    assert [name for name in COMMANDS if f"`{name}" not in PAGES["commands.md"]] == []


def test_the_example_test_of_an_application(jobguard_sandbox):
    example = {}
    exec(blocks("client.md", "python")[-1], example)
    example["test_an_upload_is_loaded"](jobguard_sandbox)
