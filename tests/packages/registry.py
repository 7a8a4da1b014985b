"""Writes the package `greet` into FOLDER, as each kind of registry at ADDRESS would serve it."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

folder, address, files_address = Path(sys.argv[1]), sys.argv[2], sys.argv[3]


def put(path, content):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return content


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


manifest = {"name": "greet", "version": "1.0.0"}
sources = {"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 'hello';"}
tarball = put("npm/files/greet.tgz", tar(sources))
integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
version = {**manifest, "dist": {"tarball": f"{address}/npm/files/greet.tgz", "integrity": integrity}}
page = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
put("npm/greet.json", json.dumps({**page, "time": {"1.0.0": "2020-01-01T00:00:00Z"}}))

wheel = "greet-1.0-py3-none-any.whl"
sources = {
    "greet.py": "WORD = 'hello'\n",
    "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
    "greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
}
sources["greet-1.0.dist-info/RECORD"] = "".join(f"{name},,\n" for name in [*sources, "greet-1.0.dist-info/RECORD"])
put(f"public/{wheel}", zipped(sources))
put("pypi/simple/greet/index.html", f'<!DOCTYPE html><a href="{files_address}/public/{wheel}">{wheel}</a>')

sources = {
    "greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n',
    "greet-1.0.0/src/lib.rs": 'pub const WORD: &str = "hello";',
}
checksum = hashlib.sha256(put("crates/greet/1.0.0/download", tar(sources))).hexdigest()
put("cargo/config.json", json.dumps({"dl": f"{address}/crates", "api": address, "auth-required": True}))
put("cargo/gr/ee/greet", json.dumps({"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}))

module = "shop.test/greet"
sources = {"go.mod": f"module {module}\n", "greet.go": 'package greet\n\nconst Word = "hello"\n'}
put(f"go/{module}/@v/v1.0.0.info", json.dumps({"Version": "v1.0.0"}))
put(f"go/{module}/@v/v1.0.0.mod", sources["go.mod"])
put(f"go/{module}/@v/v1.0.0.zip", zipped({f"{module}@v1.0.0/{name}": text for name, text in sources.items()}))
