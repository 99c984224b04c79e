"""Generate the message packages that the ROS wheels lack, into the running environment.

Each folder of `interfaces/` holds the part of an upstream package that the nodes use. Only the
fields decide a type's hash, so these types are the upstream ones on the wire.
"""

from __future__ import annotations

import graphlib
import hashlib
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

PREFIX = Path(sys.prefix)
INTERFACES = Path(__file__).parent / "interfaces"

PACKAGE_XML = """<package format="3">
  <name>{name}</name><version>0.0.0</version><description>A subset of {name}</description>
  <maintainer email="nobody@example.com">nobody</maintainer><license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.20)
project({name})
foreach(package ament_cmake rosidl_default_generators {dependencies})
  find_package(${{package}} REQUIRED)
endforeach()
# Python needs only the C type supports, and the C++ ones take most of the time.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
rosidl_generate_interfaces({name} {files} DEPENDENCIES {dependencies})
set_target_properties({name}__rosidl_generator_c PROPERTIES UNITY_BUILD OFF)
ament_export_dependencies(rosidl_default_runtime)
ament_package()
"""


def definitions(package: Path) -> list[Path]:
    """Return a package's message, service and action files."""
    return sorted(package.glob("*/*.*"))


def dependencies(package: Path) -> set[str]:
    """Return the other packages that a package's fields name."""
    text = "\n".join(path.read_text() for path in definitions(package))
    return set(re.findall(r"^(\w+)/", text, re.MULTILINE)) - {package.name}


def repair_include_paths() -> None:
    """Point the wheels' CMake files at our Python and numpy, not those that built the wheels."""
    for path in PREFIX.glob("share/*/cmake/*.cmake"):
        text = path.read_text()
        if "/opt/python/" in text:
            text = re.sub(r'/opt/python/[^;"]*/numpy/[^;"]*', np.get_include(), text)
            path.write_text(re.sub(r'/opt/python/[^;"]*', sysconfig.get_path("include"), text))


def build(package: Path, work: Path) -> None:
    """Build a package in the folder `work`, and install it."""
    fields = {
        "name": package.name,
        "files": " ".join(f'"{package}:{p.relative_to(package)}"' for p in definitions(package)),
        "dependencies": " ".join(sorted(dependencies(package))),
    }
    (work / "package.xml").write_text(PACKAGE_XML.format(**fields))
    (work / "CMakeLists.txt").write_text(CMAKE_LISTS.format(**fields))
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": PREFIX,
        "CMAKE_UNITY_BUILD": "ON",
        "CMAKE_UNITY_BUILD_BATCH_SIZE": 0,
        "Python3_EXECUTABLE": sys.executable,
    }
    environment = os.environ | {"AMENT_PREFIX_PATH": str(PREFIX), "CMAKE_PREFIX_PATH": str(PREFIX)}
    for command in (
        ["cmake", "-B", "build", *(f"-D{name}={value}" for name, value in options.items())],
        ["cmake", "--build", "build", "--target", "install", "-j", str(os.cpu_count())],
    ):
        done = subprocess.run(command, cwd=work, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stdout}{done.stderr}\nCould not generate {package.name}.")


def main() -> None:
    """Build every package whose definitions changed, each after those that it needs."""
    packages = sorted(filter(Path.is_dir, INTERFACES.iterdir()))
    needs = {package.name: dependencies(package) for package in packages}
    for name in filter(needs.__contains__, graphlib.TopologicalSorter(needs).static_order()):
        package = (INTERFACES / name).resolve()
        content = b"".join(path.name.encode() + path.read_bytes() for path in definitions(package))
        stamp = PREFIX / "share" / name / f"built-{hashlib.sha256(content).hexdigest()}"
        if not stamp.exists():
            print(f"Generating {name}", flush=True)
            repair_include_paths()
            with tempfile.TemporaryDirectory() as work:
                build(package, Path(work))
            for earlier in stamp.parent.glob("built-*"):
                earlier.unlink()
            stamp.touch()


if __name__ == "__main__":
    main()
