import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def copy_examples(folder):
    """Files only: following the README leaves folders of results beside them."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in filter(Path.is_file, EXAMPLES.iterdir()):
        shutil.copy(path, folder)
    return folder
