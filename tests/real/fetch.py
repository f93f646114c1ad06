"""Fetches the unmodified sources of Debian packages, crates and Python packages."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def fetch_debian(name: str, folder: Path, state: Path) -> None:
    """Asks the system's own Debian mirror, without changing the system's list of sources."""
    apt = ["apt-get", "-qq", "-o", f"Dir::Etc::SourceList={state}/sources.list"]
    apt += ["-o", "Dir::Etc::SourceParts=/dev/null", "-o", f"Dir::State::Lists={state}/lists"]
    apt += ["-o", f"Dir::Cache={state}", "-o", "APT::Sandbox::User=root"]
    if not (state / "sources.list").exists():
        query = ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main"]
        query += ["Origin: Debian", "Component: main", "Identifier: Packages"]
        sources = set(subprocess.check_output(query, text=True).splitlines(keepends=True))
        if not sources:
            sys.exit("apt knows no Debian mirror: run `apt-get update`")
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text("".join(sorted(sources)))
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", name], cwd=folder, stdout=subprocess.DEVNULL, check=True)


def fetch_crate(name: str, version: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as user:
        for words in (["init", "--name=user"], ["add", f"{name}@={version}"], ["vendor"]):
            subprocess.run(["cargo", "-q", *words], cwd=user, check=True)
        shutil.move(Path(user, "vendor", name), folder / f"{name}-{version}")


def fetch_pypi(name: str, version: str, folder: Path) -> None:
    """Takes the source distribution, with a pip of its own since Debian's Python has none."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "venv", scratch], check=True)
        pip = [f"{scratch}/bin/pip", "--disable-pip-version-check", "download", "-q", "--no-deps"]
        subprocess.run([*pip, f"--no-binary={name}", f"{name}=={version}"], cwd=scratch, check=True)
        subprocess.run(["tar", "xf", *Path(scratch).glob("*.tar.gz")], cwd=folder, check=True)
