import subprocess

import pytest

from install.debian import prepare_root
from support.paths import BUILD, ROOT


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """What `./run package` makes."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "tools/package.sh", BUILD, folder], check=True)
    return folder


@pytest.fixture(scope="session")
def debian_root(dist):
    return prepare_root(BUILD / "debian-root", sorted(dist.glob("*.deb")))
