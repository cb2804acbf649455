from setuptools import find_packages, setup

NAME = "liqnav_policy"
NODES = ("policy", "guard", "vehicle")

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(),
    package_data={NAME: ["py.typed", "config/*.yaml", "models/*.onnx"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (
            f"share/{NAME}/config",
            [f"{NAME}/config/{name}.yaml" for name in (*NODES, "guard_simulated", "guard_rehearsal")],
        ),
        (f"share/{NAME}/launch", ["launch/onboard.launch.py", "launch/replay.launch.py"]),
    ],
    entry_points={
        "console_scripts": [*(f"{n} = {NAME}.ros.main:{n}" for n in NODES), f"describe = {NAME}.describe:main"]
    },
)
