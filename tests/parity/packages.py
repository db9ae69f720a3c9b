"""Tiny packages of any name, at version 1.0.0. Each has a greeting and a command that prints it."""

import bz2
import gzip
import io
import json
import tarfile
import zipfile


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            entry.mode = 0o755 if text.startswith("#!") else 0o644
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def wheel(name):
    info = f"{name}-1.0.0.dist-info"
    files = {
        f"{name}.py": f"def main():\n    print('hello from {name}')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    record = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    return zipped({**files, f"{info}/RECORD": record})


def npm_manifest(name):
    return {"name": name, "version": "1.0.0", "main": "index.js", "bin": {name: "cli.js"}}


def npm(name):
    files = {
        "package/package.json": json.dumps(npm_manifest(name)),
        "package/index.js": f"exports.greeting = 'hello from {name}';\n",
        "package/cli.js": "#!/usr/bin/env node\n"
        "console.log(require('./index.js').greeting, process.version);\n",
    }
    return gzip.compress(tarred(files), mtime=0)


def crate(name):
    files = {
        "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": f'pub const GREETING: &str = "hello from {name}";\n',
        "src/main.rs": f'fn main() {{ println!("{{}}", {name}::GREETING); }}\n',
    }
    return gzip.compress(tarred({f"{name}-1.0.0/{path}": files[path] for path in files}), mtime=0)


def go_mod(name):
    return f"module example.test/{name}\n\ngo 1.21\n"


def go_module(name):
    files = {
        "go.mod": go_mod(name),
        "lib.go": f'package {name}\n\nconst Greeting = "hello from {name}"\n',
        f"cmd/{name}/main.go": 'package main\n\nimport "fmt"\n\n'
        f'func main() {{ fmt.Println("hello from {name}") }}\n',
    }
    return zipped({f"example.test/{name}@v1.0.0/{path}": files[path] for path in files})


def pom(name):
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId>"
        f"<artifactId>{name}</artifactId><version>1.0.0</version><packaging>pom</packaging>"
        f"<properties><greeting>hello from {name}</greeting></properties></project>"
    )


def jar(name):
    return zipped({"greeting.txt": f"hello from {name}"})


def conda_record(name):
    build = {"build": "0", "build_number": 0, "noarch": "generic", "subdir": "noarch"}
    return {"name": name, "version": "1.0.0", "depends": [], **build}


def conda(name):
    files = {
        "info/index.json": json.dumps(conda_record(name)),
        "info/files": f"bin/{name}\n",
        f"bin/{name}": f"#!/bin/sh\necho hello from {name}\n",
    }
    return bz2.compress(tarred(files))
