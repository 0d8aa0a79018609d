"""From what the user typed after --model to folders on this machine."""

import re
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download

from tritone.models.checkpoint import Checkpoint, CheckpointError, read_config

DEMO_FOLDER = Path(__file__).parents[1] / "demo"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@.+)?")


def locate(name: str) -> Checkpoint:
    """`name` is "demo", a folder, or a hub name with an optional @revision."""
    folder = DEMO_FOLDER if name == "demo" else Path(name).expanduser().absolute()
    if not folder.is_dir():
        if not HUB_NAME.fullmatch(name):
            raise CheckpointError(f"{name} is not a folder, a hub name (OWNER/MODEL) or demo")
        folder = download_checkpoint(name)
    codec = read_config(folder / "config.json").get("speech_tokenizer")
    return Checkpoint(folder, download_codec(codec) if codec else folder / "speech_tokenizer")


def download_checkpoint(name: str) -> Path:
    repository, _, revision = name.partition("@")
    try:
        patterns = ["*.json", "*.txt", "*.safetensors"]
        return Path(snapshot_download(repository, revision=revision or None, allow_patterns=patterns))
    except Exception as error:  # the hub's errors share no base with those of its HTTP client
        advice = "Use --model FOLDER for a copy on disk, or --model demo."
        raise CheckpointError(f"cannot download {name} from the Hugging Face hub ({cause(error)}). {advice}") from error


def download_codec(name: str) -> Path:
    """File by file: at a pinned revision, files in the cache then need no network."""
    repository, _, revision = name.partition("@")
    try:
        hf_hub_download(repository, "config.json", revision=revision or None)
        return Path(hf_hub_download(repository, "model.safetensors", revision=revision or None)).parent
    except Exception as error:
        problem = f"cannot download the codec {repository} from the Hugging Face hub ({cause(error)})."
        advice = "--model demo needs it once; --model FOLDER with a published checkpoint needs no network."
        raise CheckpointError(f"{problem} {advice}") from error


def cause(error: BaseException) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0][:120].rstrip(".:")
