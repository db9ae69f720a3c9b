"""image.py NAME STATIC: writes localhost/NAME:1 to image.tar, in the format of `docker save`.
image.py packages: lists the packages that must be installed first.

Images are copied from the host's packages, which takes seconds where bootstrapping takes minutes.
STATIC is a directory in which bash-static, busybox-static and catatonit are unpacked.
"""

import glob
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import cache_from_source
from pathlib import Path

PACKAGES = """base-files bash coreutils curl dash debianutils diffutils findutils git grep gzip
hostname libc-bin mawk procps python3 python3-matplotlib python3-pip sed tar util-linux""".split()
# These are dependencies, but of nothing that the tests use. They would add 600 MB.
UNUSED_PACKAGES = re.compile(
    r"dpkg|debconf|perl|.*-perl|git-man|libjs-.*|unicode-data"
    r"|python3-(fs|lxml|pil\.imagetk|scipy|sympy|tk|ufolib2)"
)
UNUSED_FILES = re.compile(r"/usr/share/(doc|info|lintian|locale|man)/|.*/python3/.*/tests/|.*\.a$")
# The rest of /etc may hold the host's own settings.
NEEDED_FROM_ETC = re.compile(r"/etc/(debian_version|matplotlibrc|os-release|python3[^/]*/.*)$")
LIBRARIES = "/usr/lib/" + sysconfig.get_config_var("MULTIARCH")
ROOT = Path("root")


def output(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def with_dependencies(wanted):
    fields = "${db:Status-Status}\t${Package}\t${Pre-Depends},${Depends}\n"
    rows = (line.split("\t") for line in output("dpkg-query", "-W", "-f", fields).splitlines())
    installed = {name: needs for status, name, needs in rows if status == "installed"}
    found = list(wanted)
    for package in found:
        for need in installed[package].split(","):
            choices = re.findall(r"(?:^|\|) *([^ :]+)", need)
            name = next((choice for choice in choices if choice in installed), None)
            if name and name not in found and not UNUSED_PACKAGES.fullmatch(name):
                found.append(name)
    return found


def files_of(packages):
    for path in output("dpkg-query", "--listfiles", *with_dependencies(packages)).splitlines():
        # dpkg lists some files under /bin and /lib, which are links into /usr.
        path = re.sub(r"^/(s?bin|lib|lib64)/", r"/usr/\1/", path)
        if NEEDED_FROM_ETC.match(path) or path.startswith("/usr/") and not UNUSED_FILES.match(path):
            yield path
            if path.endswith(".py"):
                yield cache_from_source(path)


def place(path):
    target = ROOT / path.lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def copy_system(paths):
    for path in set(paths):
        if os.path.islink(path) or os.path.isfile(path):
            # A .pyc is valid only while its source keeps its time.
            shutil.copy2(path, place(path), follow_symlinks=False)
    for name in ("bin", "sbin", "lib", "lib64"):
        if (ROOT / "usr" / name).exists():
            place(name).symlink_to(f"usr/{name}")


def codecell_test(_):
    copy_system(files_of(PACKAGES))
    # What the packages' installation scripts would make.
    place("/usr/bin/awk").symlink_to("mawk")
    place("/usr/bin/which").symlink_to("which.debianutils")
    for name in ("blas", "lapack"):
        place(f"{LIBRARIES}/lib{name}.so.3").symlink_to(f"{name}/lib{name}.so.3")
    authorities = sorted(glob.glob("/usr/share/ca-certificates/mozilla/*.crt"))
    place("/etc/ssl/certs/ca-certificates.crt").write_text(output("cat", *authorities))
    for name in ("passwd", "group"):
        shutil.copy(f"/usr/share/base-passwd/{name}.master", place(f"/etc/{name}"))
    for name in ("home", "root", "run", "tmp", "usr/local/bin", "var/tmp"):
        place(name).mkdir()
    for name in ("tmp", "var/tmp"):
        place(name).chmod(0o1777)
    place("/etc/ld.so.conf").touch()
    output("ldconfig", "-r", ROOT)

    script = place("/opt/image/bin/only-in-image")
    script.write_text("#!/bin/sh\necho from the image\n")
    script.chmod(0o755)
    return {
        "Env": ["PATH=/opt/image/bin:/usr/local/bin:/usr/bin:/bin", "IMAGE_NAME=codecell-test"],
        "Entrypoint": ["/bin/false"],
    }


def codecell_bash(static):
    shutil.copy(f"{static}/bin/bash-static", place("/bin/bash"))
    busybox = shutil.copy(f"{static}/bin/busybox", place("/bin/busybox"))
    for applet in set(output(busybox, "--list").split()) - {"busybox"}:
        place(f"/bin/{applet}").symlink_to("busybox")
    return {"Env": ["PATH=/usr/bin:/bin"]}


def codecell_python(_):
    wanted = re.compile(
        rf"/usr/bin/python3[.\d]*$|/(etc|usr/lib)/python3\.|/usr/lib(64)?/ld-|{LIBRARIES}/[^/]*\.so"
    )
    copy_system(filter(wanted.match, files_of(["python3"])))
    return {"Env": ["PATH=/usr/bin:/bin"]}


def pause(static):
    """The first process of every pod."""
    shutil.copy(f"{static}/usr/bin/catatonit", place("/pause"))
    return {"Entrypoint": ["/pause", "-P"]}


def save(name, settings):
    output("tar", "-cf", "layer.tar", "--numeric-owner", "-C", ROOT, ".")
    digest = hashlib.sha256(Path("layer.tar").read_bytes()).hexdigest()
    config = {
        "architecture": output("dpkg", "--print-architecture").strip(),
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    entry = {"Config": "config.json", "RepoTags": [f"localhost/{name}:1"], "Layers": ["layer.tar"]}
    Path("config.json").write_text(json.dumps(config))
    Path("manifest.json").write_text(json.dumps([entry]))
    output("tar", "-cf", "image.tar", "--remove-files", "manifest.json", "config.json", "layer.tar")
    shutil.rmtree(ROOT)


IMAGES = {
    "codecell-test": codecell_test,
    "codecell-bash": codecell_bash,
    "codecell-python": codecell_python,
    "pause": pause,
}

if sys.argv[1:] == ["packages"]:
    print(*PACKAGES)
else:
    save(sys.argv[1], IMAGES[sys.argv[1]](sys.argv[2]))
