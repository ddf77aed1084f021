"""The manual's examples load, its links lead somewhere, and its map of the code is true."""

import ast
import re
from pathlib import Path

import pytest

from eventbus.plugins import load_class, load_sink
from eventbus.settings import parse_settings

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PUBLIC = {"event", "session", "sink", "options", "http", "files", "words", "errors"}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def configs():
    for page in PAGES:
        for number, text in enumerate(blocks(page, "toml"), 1):
            if not text.startswith(("[project", "[build-system")):
                yield pytest.param(text, id=f"{page.name}-{number}")
    for path in sorted(ROOT.glob("config/**/*.toml")):
        yield pytest.param(path.read_text(), id=path.name)
    for path in (ROOT / "config/example.toml", ROOT / "eventbus/settings/starter.toml"):
        uncommented = re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text())
        yield pytest.param(uncommented, id=f"{path.name}-uncommented")


@pytest.mark.parametrize("text", list(configs()))
def test_a_config_example_loads(text):
    text = text.replace('type = "stuck"', f'type = "{ROOT}/examples/stuck/stuck_sink.py"')
    for name in re.findall(r'file = "(~[^"]+)"', text):
        path = Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        secret = "https://example.com/hook" if "url" in name else "whsec_" + "A" * 32
        path.write_text(secret)
    for name in re.findall(r'type = "(~[^":]+)', text):
        path = Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(blocks(ROOT / "README.md", "python")[0])
    settings = parse_settings(text, Path("config.toml"))
    sinks = settings.sinks_on("host") | settings.sinks_on("workers")
    assert [load_sink(name, sink).name for name, sink in sinks.items()] == list(sinks)


def test_the_readme_s_sink_is_one(tmp_path):
    (path := tmp_path / "journal.py").write_text(blocks(ROOT / "README.md", "python")[0])
    assert load_class(str(path)).events == ("Stop",)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            slugs = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
            assert anchor in slugs, f"{file}#{anchor}"


def imported_parts(path):
    """The top-level parts of `eventbus` that a file imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                package, part, *_ = f"{node.module}.{alias.name}".split(".")
                if package == "eventbus" and any(ROOT.glob(f"eventbus/{part}*")):
                    yield part


def test_imports_run_down_the_architecture_s_table():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text())
    level = {name: at for at, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    for path in (ROOT / "eventbus").rglob("*.py"):
        own = path.relative_to(ROOT / "eventbus").parts[0].removesuffix(".py")
        if not own.startswith("__"):
            assert [p for p in imported_parts(path) if level[p] > level[own]] == [], path


def test_built_in_sinks_use_only_the_public_api():
    for path in (ROOT / "sinks").rglob("*.py"):
        assert set(imported_parts(path)) <= PUBLIC, path
