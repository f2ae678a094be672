"""Makes a git and DVC project in which `dvc repro` runs the whole flow."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

from flawline.core.errors import FlawlineError
from flawline.core.images import visible_files
from flawline.core.output import require_folders
from flawline.core.params import DataParams, Params
from flawline.steps.sample import sample

TEMPLATE_FILES = (
    "dvc.yaml",
    "params.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)
TEMPLATE_PACKAGES = ("pipelines", "components")
SAMPLE = DataParams().source[0]


def init(project: Path, source: Path | None, params: Params) -> None:
    """Add a project to a new or existing folder. No file that is there is replaced.

    Those of `params` that the user gave are written into the project's `params.yaml`.
    """
    if source:
        sources = [source]
    else:
        sources = params.data.source if "source" in params.data.model_fields_set else []
    files = _template_files()
    entries = {Path(name).parts[0] for name in files} | {".git"}
    _check_sources(project, sources)
    if not sources:
        entries.add(SAMPLE.parts[0])
    if taken := sorted(name for name in entries if (project / name).exists()):
        raise FlawlineError(f"{project} already has {', '.join(taken)}; choose a new folder")

    is_new = not project.exists()
    project.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(prefix=".init.", dir=project) as name:
            scratch = Path(name)
            for file in files:
                (scratch / file).parent.mkdir(exist_ok=True)
                shutil.copyfile(_template() / file, scratch / file)
            _edit_params(scratch / "params.yaml", [_seen_from(project, s) for s in sources], params)
            _commit(scratch, files)
            if not sources:
                sample(scratch / SAMPLE)
            for entry in entries:
                (scratch / entry).rename(project / entry)
    finally:
        if is_new and not any(project.iterdir()):
            project.rmdir()


def _check_sources(project: Path, sources: list[Path]) -> None:
    require_folders(sources)
    for folder in sources:
        if project.resolve().is_relative_to(folder.resolve()):
            raise FlawlineError(f"{project} lies in the data folder {folder}; choose one outside")
        if not any(visible_files(folder)):
            raise FlawlineError(f"{folder}: the folder is empty")


def _template() -> Path:
    """The checkout is itself a project; a wheel carries a copy of its project files."""
    package = Path(__file__).parents[1]
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def _template_files() -> list[str]:
    # Not the Containerfiles: they build flawline from its own source.
    modules = [path for name in TEMPLATE_PACKAGES for path in (_template() / name).glob("*.py")]
    return [*TEMPLATE_FILES, *(path.relative_to(_template()).as_posix() for path in modules)]


def _seen_from(project: Path, source: Path) -> str:
    project, source = project.resolve(), source.resolve()
    return (source.relative_to(project) if source.is_relative_to(project) else source).as_posix()


def _edit_params(path: Path, sources: list[str], params: Params) -> None:
    yaml = YAML()
    yaml.width, yaml.default_flow_style = 4096, None
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = yaml.load(path)
    for section, keys in params.model_dump(mode="json", exclude_unset=True).items():
        for key, value in keys.items():
            document.setdefault(section, {})[key] = value
    if sources:
        document["data"]["source"] = sources if len(sources) > 1 else sources[0]
        # The template's short budget is the sample's.
        document["train"]["minutes"] = params.train.minutes
    yaml.dump(document, path)


def _commit(project: Path, files: list[str]) -> None:
    """Commit the project's files, so that the first model already traces back to a commit."""
    if not shutil.which("git"):
        raise FlawlineError("git is not installed, and a project is a git repository")

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["git", *arguments], cwd=project, capture_output=True, text=True)

    known = not git("var", "GIT_AUTHOR_IDENT").returncode
    author = [] if known else ["-c", "user.name=flawline", "-c", "user.email=flawline@localhost"]
    commit = [*author, "commit", "--message", "Start a flawline project"]
    for arguments in (["init"], ["add", "--force", *files], commit):
        if (result := git(*arguments)).returncode:
            raise FlawlineError(f"git failed: {result.stderr.strip()}")
