import os

import numpy as np
import pytest

from liqnav_adapt.logs.blackbox import decode_flight, flights_in
from liqnav_adapt.logs.flight_log import read_log
from liqnav_core.errors import InputError
from log_writers import NAMES, blackbox


def random_table(rng, count=700):
    """Steps of every size, so that each encoding takes each of its forms."""
    table = (rng.standard_normal((count, len(NAMES))) * 10 ** rng.uniform(-1, 3.3, (count, 1))).astype(int)
    table[:, 2:5] *= rng.choice([1, 1, 1, 50_000], (count, 3))
    table[:, 1] = 2**32 - 300_000 + rng.integers(900, 1100, count).cumsum()
    table[:, 9], table[:, 15:] = rng.integers(1200, 1700, count), rng.integers(158, 2048, (count, 4))
    return table


@pytest.mark.parametrize("seed", range(6))
def test_every_value_comes_back(seed):
    table = random_table(np.random.default_rng(seed))
    flight = decode_flight(blackbox(table))
    table[:, 1] %= 2**32
    np.testing.assert_array_equal(np.transpose([flight.columns[name] for name in NAMES[1:]]), table[:, 1:])
    assert (flight.damages, flight.is_whole) == (0, True)


def test_a_log_cut_anywhere_gives_the_frames_before_the_cut():
    rng = np.random.default_rng(0)
    table = random_table(rng)
    data = blackbox(table)
    for end in rng.integers(2000, len(data) - 200, 20):
        flight = decode_flight(data[:end])
        found = flight.columns["gyroADC[2]"]
        assert len(found) > 0.9 * len(table) * (end - 1000) / len(data)
        np.testing.assert_array_equal(found, table[: len(found), 14])
        assert not flight.is_whole


def test_lost_bytes_cost_only_the_frames_up_to_the_next_whole_one():
    table = random_table(np.random.default_rng(1))
    data = blackbox(table)
    flight = decode_flight(data[:9000] + data[9105:])
    rows = {tuple(row) for row in table[:, 12:].tolist()}
    found = np.transpose([flight.columns[name] for name in NAMES[12:]]).tolist()
    assert flight.damages >= 1
    assert len(table) - 70 < len(found) < len(table)
    assert all(tuple(row) in rows for row in found)


def test_the_clock_may_wrap(tmp_path):
    table = random_table(np.random.default_rng(2), 1500)
    table[:, 2:15] //= 1000
    (path := tmp_path / "a.bbl").write_bytes(blackbox(table))
    assert [round(len(each.times) * 0.002, 1) for each in read_log(path).stretches] == [1.5]


def test_random_damage_gives_a_log_or_one_message(tmp_path):
    rng, path, outcomes = np.random.default_rng(0), tmp_path / "a.bbl", set()
    table = random_table(rng)
    table[:, 2:15] //= 100
    clean = blackbox(table)
    for _ in range(int(os.environ.get("LIQNAV_FUZZ_ROUNDS", 150))):
        data = bytearray(clean)
        for place in rng.integers(0, rng.choice([900, len(data)]), rng.integers(1, 12)):
            data[place : place + rng.choice([0, 1, 1, 40])] = rng.bytes(rng.choice([0, 1, 1, 9]))
        path.write_bytes(data)
        try:
            outcomes.add(all(np.isfinite(each.commands).all() for each in read_log(path).stretches))
        except InputError as error:
            outcomes.add("refused" if str(error).startswith(str(path)) else str(error))
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    ("name", "frames", "sums"),
    [
        ("LOG00037.BFL", 16_774, (7_728_113_963_287, -89_507, -48_725, 2_617, 12_439_591)),
        ("btfl_002.bbl", 66_640, (5_609_581_420_076, -725_604, 66_216, 796_993, 40_413_363)),
    ],
)
def test_real_logs_decode_as_another_reader_does(test_data, name, frames, sums):
    """The sums are from orangebox 0.5, which misreads the long log's first frames."""
    (flight,) = map(decode_flight, flights_in((test_data / "flights" / name).read_bytes()))
    assert (len(flight.columns["time"]), flight.damages) == (frames, 0)
    assert (
        tuple(
            flight.columns[each][-66_000:].sum()
            for each in ("time", "axisI[1]", "setpoint[2]", "gyroADC[0]", "motor[3]")
        )
        == sums
    )
