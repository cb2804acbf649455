import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

import liqnav
from adapt_bars import write_log
from liqnav.cli.main import main
from liqnav.training.rates.recorded_sticks import read_sticks
from liqnav_adapt.flight import fly as fly_controller
from liqnav_adapt.logs.flight_log import read_log
from liqnav_adapt.loop import hover_throttle
from liqnav_adapt.pid import Pid
from liqnav_adapt.plant import RatePlant
from liqnav_adapt.sticks import draw_sticks
from liqnav_adapt.sysid.airframe_fit import airframe_from
from liqnav_adapt.sysid.findings import examine, with_true_yaw
from liqnav_adapt.telemetry import Telemetry
from liqnav_core.errors import InputError
from liqnav_core.gap import RATE_LOOP_HZ, Gap
from liqnav_core.pid_gains import fallback_gains
from liqnav_sim.vehicle.airframe import load_airframe
from log_writers import AS_PX4, FRD, NAMES, blackbox, dataflash, table_of, ulog
from rough_flights import SIGNS, Flown, Vehicles, fly
from rough_racers import Racer, RacerPlant

VEHICLES = Vehicles(
    gains=np.array([[60e3, 45e3, 9e3], [20e3, 18e3, 3e3], [60e3, 45e3, 9e3]]),
    lags=np.array([0.02, 0.055, 0.02]),
    dead_ticks=np.array([3, 7, 3]),
    filters=np.array([0.002, 0.003, 0.002]),
    leads=np.array([0.06, 0.15, 0.06]),
    hovers=np.array([0.3, 0.45, 0.3]),
)
RACER, SLOW, HOVERING = range(3)


@pytest.fixture(scope="module")
def flown():
    return fly(VEHICLES, np.random.default_rng(0), 25, np.array([[150, 150, 80], [150, 150, 80], [0, 0, 0]]))


@pytest.fixture(scope="module")
def racer(flown):
    return Flown(*(each[:, RACER] for each in flown))


@pytest.fixture
def identify(capsys, tmp_path, monkeypatch):
    def run(*arguments):
        status = main(["identify", *map(str, arguments), "--json"])
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if printed.out else printed.err

    monkeypatch.chdir(tmp_path)
    return run


def written(folder, content, name="log.bbl"):
    (folder / name).write_bytes(content)
    return folder / name


def assert_found(log, row=RACER, axes=("roll", "pitch", "yaw")):
    findings = examine(log)
    for number, axis in enumerate(axes):
        response = findings[axis].fit.response
        assert findings[axis].trusted, findings[axis].problem
        assert response.gain == pytest.approx(VEHICLES.gains[row, number], rel=0.15)
        assert response.lag + response.delay == pytest.approx(VEHICLES.total_delays[row], rel=0.15)
    return findings


def test_a_log_gives_an_airframe_that_flies_and_answers_as_the_vehicle_did(racer, identify, tmp_path):
    status, found = identify(
        written(tmp_path, blackbox(table_of(*racer))), "-o", "mine.yaml", "--mass", 0.5, "--size", 0.2
    )
    assert (status, found["frames"], found["motor_signs"]["yaw"]) == (0, 25_000, SIGNS[2].tolist())
    assert found["axes"]["yaw"]["lead"] == pytest.approx(VEHICLES.leads[RACER], rel=0.25)
    assert all(axis["trusted"] and max(axis["prediction_errors"]) < 0.5 for axis in found["axes"].values())
    assert (tmp_path / "mine.png").stat().st_size > 50_000
    plant = RatePlant(airframe := load_airframe(tmp_path / "mine.yaml"))
    assert (airframe.mass, hover_throttle(airframe)) == (0.5, pytest.approx(0.3, rel=0.1))
    plant.reset(3, np.random.default_rng(0))
    for _ in range(RATE_LOOP_HZ // 4):
        before = plant.rates
        plant.step(hover_throttle(airframe) + 0.001 * SIGNS)
    np.testing.assert_allclose(
        (plant.rates - before).diagonal() * RATE_LOOP_HZ / 0.001, VEHICLES.gains[RACER], rtol=0.15
    )
    world = liqnav.World(liqnav.sim_settings(airframe=str(tmp_path / "mine.yaml"), task="single"))
    assert liqnav.fly(world, None).passed == 1


def test_the_written_gains_steady_the_real_vehicle_with_its_kick_in_yaw(flown, tmp_path):
    gains = []
    for row in (RACER, SLOW):
        log = read_log(flown.write_csv(tmp_path / "log.csv", row))
        airframe = airframe_from(log, assert_found(log, row, ("roll", "pitch")), "mine").airframe
        gains.append(fallback_gains(airframe)[:3] / 2 * [[1], [RATE_LOOP_HZ], [1 / RATE_LOOP_HZ]])
    steadied = fly(Vehicles(*(each[:2] for each in VEHICLES)), np.random.default_rng(1), 3, 0.0, np.array(gains))
    assert np.abs(steadied.gyro[1000:]).mean((0, 2)).max() < 12
    assert steadied.motors[1000:].min() > 0


def test_hovering_alone_is_not_trusted_and_writes_no_airframe(flown, identify, tmp_path):
    status, found = identify(flown.write_csv(tmp_path / "log.csv", HOVERING), "-o", "mine.yaml")
    assert (status, found["airframe"], (tmp_path / "mine.yaml").exists()) == (1, None, False)
    assert all(not axis["trusted"] and f"{name} stick" in axis["problem"] for name, axis in found["axes"].items())


def test_other_orders_of_motors_and_outward_propellers_are_found(racer, tmp_path):
    table = table_of(racer.setpoints * (1, 1, -1), racer.gyro * (1, 1, -1), racer.motors[:, [2, 0, 3, 1]], 10)
    log = read_log(written(tmp_path, blackbox(table, "H blackbox_high_resolution:1\n")))
    np.testing.assert_array_equal(log.signs, SIGNS[:, [2, 0, 3, 1]] * [[1], [1], [-1]])
    assert_found(log)


def test_with_sticks_alone_the_way_that_the_propellers_turn_is_still_found(racer, tmp_path):
    names = [name.replace("setpoint", "rcCommand") for name in NAMES]
    table = table_of(racer.setpoints, racer.gyro * (1, 1, -1), racer.motors)
    log = with_true_yaw(read_log(written(tmp_path, blackbox(table, names=names))))
    np.testing.assert_array_equal(log.signs[2], -SIGNS[2])
    assert_found(log)


def test_damaged_frames_and_a_cut_end_change_little(racer, tmp_path):
    data, rng = bytearray(blackbox(table_of(*racer))[:-5000]), np.random.default_rng(0)
    for place in rng.integers(2000, len(data), 30):
        data[place : place + rng.choice([1, 1, 30])] = rng.bytes(1)
    log = read_log(written(tmp_path, data))
    assert [note.split()[0] for note in log.notes] == ["damaged", "it"]
    assert_found(log, axes=("roll", "pitch"))


def test_several_flights_are_joined_or_chosen(racer, tmp_path):
    table = table_of(*racer)
    path = written(
        tmp_path, b"\xff" * 99 + b"".join(map(blackbox, (table[:50], table[:3000], table[:0], table[:2000])))
    )
    log = read_log(path)
    assert (log.flights, log.frames, len(log.notes)) == (2, 5000, 2)
    assert (read_log(path, 4).frames, log.between(3, 9).seconds) == (2000, pytest.approx(2, abs=0.02))
    with pytest.raises(InputError, match="no flight 5, only 4"):
        read_log(path, 5)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda text: text.replace("time (us)", "time").replace(", ", ","), "a.csv"),
        (lambda text: "\ufeff" + text.upper().replace("\n", "\r\n") + "\r\n,,,\r\n", "a.CSV"),
        (lambda text: text.replace(", ", ",0;").replace(",0;", ";", 10), "a.csv"),
        (lambda text: '"motorOutput","158,2047"\n"gyro_scale",1.7e-8\n' + text.replace(", ", "\t"), "a.tsv"),
        (lambda text: text + "3001000, 5, 7", "a.csv"),
        (lambda text: text, "a.csv.gz"),
    ],
)
def test_a_csv_as_people_save_it_reads_as_the_blackbox_file_does(flown, racer, tmp_path, change, name):
    text = change(Flown(*(each[:3000] for each in flown)).write_csv(tmp_path / "clean.csv", RACER).read_text()).encode()
    path = written(tmp_path, gzip.compress(text) if name.endswith("gz") else text, name)
    (ours,), (theirs,) = (
        read_log(each).stretches for each in (path, written(tmp_path, blackbox(table_of(*racer)[:3000])))
    )
    for field in ("times", "gyro", "commands", "setpoints"):
        np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), atol=1e-9)
    np.testing.assert_allclose(read_sticks(path).setpoints, read_sticks(tmp_path / "log.bbl").setpoints)


def slow_and_quick(racer):
    """Motors at 10 Hz, and all else at 250, as PX4 and ArduPilot log them."""
    times, demands = 1000 * np.arange(len(racer.gyro)) + 10**6, 3 * racer.motors @ SIGNS.T * FRD
    motors = racer.motors[::100][:, AS_PX4]
    return times[::100], motors, times[::4], *(each[::4] for each in (racer.setpoints * FRD, racer.gyro * FRD, demands))


def test_a_ulog_gives_the_same_vehicle(racer, tmp_path):
    slow, motors, quick, setpoints, gyro, demands = slow_and_quick(racer)
    topics = {
        "actuator_motors": ("float[12] control;", slow, np.pad(motors, ((0, 0), (0, 8)), constant_values=np.nan)),
        "vehicle_angular_velocity": ("float[3] xyz;", quick, np.radians(gyro)),
        "vehicle_rates_setpoint": ("float roll;float pitch;float yaw;", quick, np.radians(setpoints)),
        "vehicle_torque_setpoint": ("float[3] xyz;", quick, demands),
    }
    assert_found(log := read_log(written(tmp_path, ulog(topics)[:-7], "a.ulg")))
    np.testing.assert_array_equal(log.signs, SIGNS[:, AS_PX4])
    del topics["vehicle_torque_setpoint"]
    with pytest.raises(InputError, match=r"only 10 times a second.*SDLOG_PROFILE"):
        read_log(written(tmp_path, ulog(topics), "a.ulg"))


def test_a_dataflash_log_gives_the_same_vehicle(racer, tmp_path):
    slow, motors, quick, *rates = slow_and_quick(racer)
    messages = {
        "RCOU": ("C1,C2,C3,C4,C5", slow, 1100 + 800 * np.column_stack([motors[::-1, 0], motors[:, ::-1]])),
        "RATE": ("RDes,PDes,YDes,R,P,Y,ROut,POut,YOut", quick, np.hstack(rates)),
    }
    parameters = {f"SERVO{5 - number}_FUNCTION": 33 + number for number in range(4)}
    data = dataflash(messages, parameters | {"MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1900})
    assert_found(log := read_log(written(tmp_path, data[:-7], "a.BIN")))
    np.testing.assert_array_equal(log.signs, SIGNS[:, AS_PX4])


def test_exploration_alone_shows_the_vehicle_in_a_live_runs_telemetry(tmp_path):
    airframe, rng = load_airframe("racer"), np.random.default_rng(0)
    plant = RatePlant(airframe, Gap(delay=0.008, motor_lag=0.03, vibration_deg=6))
    flights = fly_controller(plant, Pid.fallback(airframe), draw_sticks(1101, [0] * 15, rng), 0, 0.1)
    for step in range(15):
        telemetry = Telemetry.of_flight(flights.select(slice(None), slice(step, None)), hover_throttle(airframe))
        np.savez(tmp_path / f"telemetry-{step:03}.npz", **telemetry._asdict())
    roll = examine(read_log(tmp_path))["roll"]
    assert roll.trusted, roll.problem
    assert roll.fit.response.lag + roll.fit.response.delay == pytest.approx(0.038, rel=0.15)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a blackbox file"),
        (b"\x89PNG\xff\xfe", "not a flight log"),
        (b"time,gyroADC[0],gyroADC[1],gyroADC[2]\n1,2,3,4\n", "it has no motors"),
        (b"time,gyroADC[0],gyroADC[1],gyroADC[2],motor[0]\n", "no frames"),
        (blackbox(np.zeros((0, 19)))[:300], "missing or damaged"),
        (blackbox(table_of(*np.zeros((2, 900, 3)), np.zeros((900, 4)))), "no motors that run"),
        (b'time,gyroADC[0],gyroADC[1],gyroADC[2],motor[0]\n"1,000",2,3,4,5\n', "not plain numbers; row 1.*'1,000'"),
        (b"ULog\x01\x125\x01" + bytes(3), "ULog|no gyro"),
        (b"\xa3\x95\x80" + bytes(200), "DataFlash|no gyro"),
        (b"PK\x03\x04" + bytes(200), "not liqnav's telemetry"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_log_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_log(written(tmp_path, content))


@pytest.mark.parametrize("name", ["LOG00037.BFL", "btfl_002.bbl"])
def test_the_halves_of_a_real_log_agree_wherever_it_is_trusted(test_data, identify, name):
    axes = identify(test_data / "flights" / name)[1]["axes"]
    assert axes["roll" if name.startswith("btfl") else "pitch"]["trusted"]
    for first, second in (axis["halves"] for axis in axes.values() if axis["trusted"]):
        assert first["gain"] == pytest.approx(second["gain"], rel=0.25)
        assert first["lag"] + first["delay"] == pytest.approx(second["lag"] + second["delay"], rel=0.25)


def test_an_unusual_order_of_motors_is_found_through_vibration_and_never_guessed_into_an_airframe(tmp_path):
    """This racer's chipped blade shakes its pitch gyro by 20°/s, and its log has no PID terms."""
    airframe, sticks = load_airframe("racer"), draw_sticks(12 * RATE_LOOP_HZ, [250], np.random.default_rng(0))
    write_log(
        tmp_path / "log.csv", fly_controller(RacerPlant(Racer.drawn(221), airframe), Pid.fallback(airframe), sticks, 0)
    )
    log = read_log(tmp_path / "log.csv")
    assert np.array_equal(log.signs, np.sign(airframe.allocation()[1:]))
    findings = examine(log)
    findings["pitch"] = findings["pitch"]._replace(fit=None)
    with pytest.raises(InputError, match="nor bears out the usual order"):
        airframe_from(replace(log, is_mixer_known=False), findings, "mine")
