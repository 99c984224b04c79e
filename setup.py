"""The package, for colcon and for pip."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "ipoly_ros"
HAS_CPU_WHEEL = "sys_platform == 'linux' and platform_machine == 'x86_64'"
HAS_NO_CPU_WHEEL = "sys_platform != 'linux' or platform_machine != 'x86_64'"
OPEN3D = [f"open3d-cpu; {HAS_CPU_WHEEL}", f"open3d; {HAS_NO_CPU_WHEEL}"]


def shared(folder: str) -> tuple[str, list[str]]:
    """Return the entry that installs a folder's files in the package's share folder."""
    return f"share/{NAME}/{folder}", sorted(str(path) for path in Path(folder).glob("*.*"))


setup(
    name=NAME,
    version="0.2.0",
    description="Recognition, pose estimation and next-view planning from depth and CAD, for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[f"{NAME}*"]),
    package_data={NAME: ["py.typed", "*.jsonl", "recognition/verification/*.json", "robot/*.urdf"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *map(shared, ("config", "launch")),
    ],
    # The bounds of numpy, scipy and matplotlib admit those of Ubuntu 22.04 (Humble).
    install_requires=[
        "coverage>=7.6.1",  # numba imports it if it is there, and fails on Ubuntu 24.04's
        "eaik>=1.2; python_version < '3.14'",
        "lxml",
        "mapbox-earcut",
        "matplotlib>=3.5",
        "networkx",
        "numba>=0.57,!=0.58.0",  # 0.58.0 installs beside numpy 1.21, and then refuses it
        "numpy>=1.21",
        "pillow",
        "pycollada",
        "pypcd4",
        "pyyaml",
        "rosbags",
        "ruamel.yaml",
        "scipy>=1.8",
        "threadpoolctl",
        "tqdm",
        "transforms3d",
        "trimesh>=4.4",
        "trimesh<5; python_version < '3.11'",  # 5 fails to import on numpy 1.21
        "urchin>=0.0.31",
    ],
    extras_require={
        "open3d": OPEN3D,
        "step": ["cascadio>=0.1.1"],
        "test": ["hypothesis", "pytest<9"],
        "simulation": ["manifold3d>=3.1", "mujoco>=3.2", "opencv-contrib-python-headless<5"],
        "benchmarks": [
            *OPEN3D,
            "opencv-contrib-python-headless<5",
            "psutil",
        ],
    },
    entry_points={
        "console_scripts": [
            "ipoly = ipoly_ros.cli.main:main",
            "arm = ipoly_ros.nodes.__main__:arm",
            "pick = ipoly_ros.nodes.__main__:pick",
            "rangefinder = ipoly_ros.nodes.__main__:rangefinder",
            "recognizer = ipoly_ros.nodes.__main__:recognizer",
            "teacher = ipoly_ros.nodes.__main__:teacher",
        ]
    },
    zip_safe=False,
)
