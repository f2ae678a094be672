"""The manual's links, names and options exist."""

import re
import runpy
import shlex

import pytest
import typer.main
from manual.pages import PAGES, ROOT, blocks, commands

from flawline.cli import app
from flawline.core.params_file import KEYS, resolve_params
from flawline.core.yaml_file import parse_yaml
from flawline.station.config import StationConfig

COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_params_reference_is_current():
    writer = runpy.run_path(ROOT / "docs/params.py")
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "run `make docs`"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@each_page
def test_each_command_option_and_param_that_is_named_exists(page):
    text = page.read_text("utf-8")
    for words in [*re.findall(r"`([^`\n]+)`", text), *commands(page)]:
        if call := re.search(r"(?:^|[|&] )flawline ([a-z]+)(.*)", words):
            known = {name for param in COMMANDS[call[1]].params for name in param.opts}
            assert set(re.findall(r"--[a-z-]+", call[2])) <= known | {"--help"}, words
    sections = "|".join({key.partition(".")[0] for key in KEYS})
    for key in re.findall(rf"[` ']((?:{sections})\.[a-z_0-9]+)[`=:]", text):
        assert key in KEYS or key.endswith((".json", ".yaml", ".txt", ".onnx", ".safetensors"))


@each_page
def test_yaml_examples_are_valid(page, tmp_path):
    station = {"name": "a", "bundle": "b", "outputs": {"type": "web"}}
    for block in blocks(page, "yaml"):
        tree = parse_yaml(block, page.name)
        if "source" in tree:
            StationConfig.model_validate(tree if "name" in tree else station | tree)
        else:
            (tmp_path / "params.yaml").write_text(block, "utf-8")
            resolve_params(tmp_path / "params.yaml")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_explains_its_arguments_and_has_an_example_that_parses(name):
    command = COMMANDS[name]
    assert all(param.help for param in command.params)
    example = re.search(rf"Example: .*flawline {name} (.*)", command.help)
    command.make_context(name, shlex.split(example[1]))
