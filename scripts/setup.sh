#!/usr/bin/env bash
# Usage: scripts/setup.sh PYTHON VENV [test]
# Builds the environment of the nodes, or also of the tests, and skips what is already there.
# With ROS sourced, the environment uses that ROS. Otherwise it gets ROS wheels.
set -euo pipefail
python=$1
venv=$2
purpose=${3:-use}
version_of() { "$1" -c 'import sys; print(*sys.version_info[:2], sep=".")'; }
version=$(version_of "$python")

if [[ -z ${ROS_DISTRO:-} && ($(uname -m) != x86_64 || $version != 3.1[0-3]) ]]; then
    echo "The ROS wheels need x86-64 and Python 3.10 to 3.13." \
        "Source a ROS 2 install, or name another Python: make PYTHON=python3.12" >&2
    exit 1
fi

install_system_packages() {
    local missing=() package
    if ! command -v dpkg-query >/dev/null; then
        echo "Not Debian or Ubuntu: assuming that the equivalents of these are installed: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing system packages: ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
}

packages=() extras=step,simulation requirements=(-r requirements/colcon.txt)
"$python" -c 'import ensurepip' 2>/dev/null || packages+=("python$version-venv")
if [[ $purpose == test ]]; then
    extras+=,test,benchmarks
    requirements+=(-r requirements/linters.txt)
    # Open3D loads these.
    packages+=(libusb-1.0-0 libgl1 libegl1 libx11-6 libidn2-0 libudev1 libgomp1)
fi
if [[ -z ${ROS_DISTRO:-} ]]; then
    packages+=(g++ cmake)
    headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [[ -f $headers/Python.h ]] || packages+=("python$version-dev")
elif [[ -d /opt/ros/$ROS_DISTRO ]]; then
    for module in moveit_msgs object_recognition_msgs tf2_ros vision_msgs; do
        "$python" -c "import $module" 2>/dev/null || packages+=("ros-$ROS_DISTRO-${module//_/-}")
    done
fi
install_system_packages "${packages[@]}"

if [[ ! -x $venv/bin/pip || $(version_of "$venv/bin/python") != "$version" ]]; then
    "$python" -m venv --clear ${ROS_DISTRO:+--system-site-packages} "$venv"
fi

digest=$(cat setup.py requirements/*.txt | sha256sum)
if ! grep -qsxF "$digest" "$venv/installed-$purpose" "$venv/installed-test"; then
    echo "Installing Python packages in $venv"
    install=("$venv/bin/python" -m pip install --quiet)
    # Ubuntu 22.04's own install an editable package with its commands off the PATH.
    "${install[@]}" 'pip>=25' 'setuptools>=64,<80'
    if [[ -n ${ROS_DISTRO:-} ]]; then
        # The distribution's own packages are built against its numpy, so that version stays.
        requirements+=("numpy==$("$python" -c 'import numpy; print(numpy.__version__)')")
    fi
    "${install[@]}" "${requirements[@]}" --editable ".[$extras]"
    if [[ -z ${ROS_DISTRO:-} ]]; then
        "${install[@]}" --no-deps --require-hashes -r requirements/ros-wheels.txt
    fi
    echo "$digest" >"$venv/installed-$purpose"
fi
[[ -n ${ROS_DISTRO:-} ]] || "$venv/bin/python" scripts/build_interfaces.py

# Numba does not notice a change to a step in another file, so drop what was compiled before one.
newest=$(grep -rlE --include='*.py' '^@(kernel|step)' ipoly_ros | xargs ls -t | sed -n 1p)
find ipoly_ros -name '*.nbi' ! -newer "$newest" -delete
"$venv/bin/python" -m ipoly_ros.precompile
