"""The docs' examples run, and their tables and links are right."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clips import clip
from tests.support.server import TRITONE
from tritone.settings import ServerSettings
from tritone_client import limits
from tritone_client.fields import Fields
from tritone_client.request import Options

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
API = PAGES[ROOT / "docs/api.md"]
ADDRESS = r"(?:localhost|127\.0\.0\.1):(80\d\d)"


def examples(*pages):
    """Those that call a running server. The others start one, or need a framework, and have tests of their own."""
    return [
        pytest.param(language, code, id=f"{page.stem}-{index}")
        for page, text in PAGES.items()
        for index, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL))
        if page.stem in pages and re.search(f"{ADDRESS}|tritone voices", code)
        if not re.search("adapters|tritone serve", code)
    ]


SHELL = 'set -eo pipefail; curl() { command curl --fail "$@"; }; ffplay() { test "$(wc -c)" -gt 24000; }\n'


def run_example(server, tmp_path, language, code):
    addresses = {"8000": server.http, "8001": server.grpc, "8080": server.gateway}
    code = re.sub(ADDRESS, lambda match: addresses[match[1]], code)
    for text in ("book.txt", "lines.txt"):
        (tmp_path / text).write_text("One fish.\nTwo fish.\n")
    (tmp_path / "clip.m4a").write_bytes(clip(2))
    command = [sys.executable, "-c", code] if language == "python" else ["bash", "-c", SHELL + code]
    variables = {"PATH": f"{TRITONE.parent}:{os.environ['PATH']}", "TRITONE_STATE_DIR": str(server.state_dir)}
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "error" not in result.stdout.replace('"error":false', "")
    return result.stdout or max(path.stat().st_size for path in tmp_path.iterdir() if path.stem != "clip") > 2000


@pytest.mark.parametrize(("language", "code"), examples("README", "agents", "api", "client", "gateway", "voices"))
def test_examples(demo, tmp_path, language, code):
    assert run_example(demo, tmp_path, language, code)


@pytest.mark.parametrize(("language", "code"), examples("training"))
def test_the_example_of_swapping_weights(higgs, retrain, tmp_path, language, code):
    retrain("speech", "step-100", lambda _: None)
    run_example(higgs, tmp_path, language, code)
    assert higgs.speak(max_new_tokens=1).info["weight_version"] == "100"


def test_the_table_of_limits():
    rows = re.findall(r"^\| `([A-Z_]+)` \| ([\d,]+)( MiB)? \|", API, re.MULTILINE)
    documented = {name: int(number.replace(",", "")) << (20 if unit else 0) for name, number, unit in rows}
    assert documented == {name: value for name, value in vars(limits).items() if name.isupper()}


def test_every_option_and_setting_is_documented():
    assert [name for name in Options.model_fields if f"`{name}`" not in API] == []
    assert Options.model_fields.keys() - Fields.__annotations__.keys() == {"live"}  # the text's type says that
    flags = set(re.findall(r"--[a-z-]+", "".join(PAGES.values())))
    assert [name for name in ServerSettings.model_fields if f"--{name.replace('_', '-')}" not in flags] == []


def test_every_metric_is_documented():
    names = re.findall(
        r'^    "(\w+)": ', (ROOT / "python_backends/tritone/stages/metrics.py").read_text(), re.MULTILINE
    )
    assert names and [name for name in names if not re.search(f"`(tritone_)?{name}`", "".join(PAGES.values()))] == []


def test_links_lead_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall("#+ (.+)", PAGES[page])}

    broken = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
