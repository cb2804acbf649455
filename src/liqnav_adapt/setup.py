from setuptools import find_packages, setup

NAME = "liqnav_adapt"

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["py.typed", "config/*.yaml", "models/*.npz"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", [f"{NAME}/config/adapter.yaml"]),
        (f"share/{NAME}/launch", ["launch/adapt.launch.py"]),
    ],
    entry_points={"console_scripts": [f"adapter = {NAME}.ros.main:adapter"]},
)
