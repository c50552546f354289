"""Any scenario that the schema allows gives counts or a clear refusal, and never a traceback or NaN."""

import json
import os
import random

import numpy as np
import pytest
from support import score, write

from benchmark import BadInput
from benchmark.plugins.tasks import TASKS
from benchmark.scenario.loading import load_scenario

# Set PROPERTY_DRAWS for a wider sweep, which also has the longest frames.
DRAWS = int(os.environ.get("PROPERTY_DRAWS", "3"))
ENTRIES = {
    "backscatter": ["ed", "lrt", "max-eigenvalue", "oracle", "pilot-lrt", "semi-blind", "svm"],
    "ofdm": ["ls", "lmmse", "perfect-csi", "hybrid[training_grids=4]"],
    "pusch": ["ls-lmmse", "perfect-lmmse"],
}
# The schema says only "text" of these. Keys that name files, or a part of one, have tests of their own.
TEXTS = {"ambient": ["bpsk", "gaussian", "ofdm", "carrier", "3psk", "1024psk", "8qam", "32qam", "1024qam"]}


def value_of(schema, key, draw):
    """An end of the range half of the time, and otherwise mostly a small value, which costs less."""
    if "anyOf" in schema:
        return value_of(schema["anyOf"][0], key, draw)
    if "enum" in schema or key in TEXTS:
        return draw.choice([name for name in schema.get("enum", TEXTS.get(key)) if name != "file"])
    if schema["type"] == "array":
        count = draw.randint(schema.get("minItems", 1), min(schema.get("maxItems", 13), 13 if "pilot" in key else 3))
        return [value_of(schema["items"], key, draw) for _ in range(count)]
    if "minimum" not in schema and key == "subcarrier_spacing_khz":
        return draw.choice([15, 30, 45, 60, 120])
    if schema["type"] == "boolean":
        return draw.random() < 0.7
    low, high = schema["minimum"], schema.get("maximum", 13)
    value = draw.choice([low, high, draw.uniform(low, high), low + (high - low) * draw.random() ** 8])
    return round(value) if schema["type"] == "integer" else float(value)


def keys_of(task):
    schemas = TASKS[task].domain.model_json_schema()["properties"]
    of_files = (*TASKS[task].domain.file_keys, "recording_variable", "sample_type", "channel_variable", "channel_axes")
    return {key: schema for key, schema in schemas.items() if key not in of_files}


def drawn_keys(task, seed):
    """Keys are added one by one, and those that are refused are left out, so that every draw ends in a link."""
    draw, keys, domain = random.Random(f"{task} {seed}"), {}, TASKS[task].domain
    schemas = keys_of(task)
    for key in draw.sample(list(schemas), len(schemas)):
        tried = keys | {key: value_of(schemas[key], key, draw)}
        try:
            domain(**tried)
        except ValueError:
            continue
        keys = tried if draw.random() < 0.8 else keys
    return {key: value for key, value in keys.items() if key not in domain(**keys).idle_keys()}


def scenario(task, keys, table="source"):
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    return write(
        "drawn.toml", f'task = "{task}"\n[train]\nsource_frames = 4\n[stop]\nmax_frames = 2\n[{table}]\n{lines}'
    )


def assert_counts(path, entries):
    table = score(path, entries, latency=False)
    assert len(table) > 0
    assert np.isfinite(table[["frames", "ber", "ber_low", "ber_high", "bler", "bler_high"]].to_numpy(float)).all()


@pytest.mark.parametrize("seed", range(DRAWS))
@pytest.mark.parametrize("task", ENTRIES)
def test_an_allowed_scenario_gives_counts(task, seed):
    keys = drawn_keys(task, seed)
    if "symbols_per_frame" in keys and "PROPERTY_DRAWS" not in os.environ:
        keys["symbols_per_frame"] = min(keys["symbols_per_frame"], keys.get("pilots", 0) + 1000)
    print(keys)
    assert_counts(scenario(task, keys, "target" if seed % 3 == 2 else "source"), ENTRIES[task])


@pytest.mark.parametrize("task", ENTRIES)
def test_any_values_within_the_ranges_load_or_are_refused_in_one_line(task):
    schemas, refusals = keys_of(task), []
    for seed in range(150):
        draw = random.Random(seed)
        keys = {key: value_of(schemas[key], key, draw) for key in draw.sample(list(schemas), draw.randint(1, 8))}
        try:
            load_scenario(scenario(task, keys))
        except BadInput as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 150
    assert all(message.startswith("drawn.toml: source.") and "\n" not in message for message in refusals)


@pytest.mark.parametrize("ambient", ["qpsk", "16qam", "32qam"])
def test_the_energy_detector_makes_no_nan_at_high_snrs(ambient):
    settings = {"ambient": ambient, "snr_db": [30, 100], "zeta_db": 20, "max_frames": 16}
    assert score("backscatter-qpsk", "ed", settings).ber.max() < 0.01


def test_the_most_pilots_take_no_quadratic_memory():
    keys = {"antennas": 1, "samples_per_symbol": 1, "symbols_per_frame": 65_536, "pilots": 65_535}
    assert score(scenario("backscatter", keys), ["svm", "ed"], latency=False).entry.tolist() == ["ed"]


def test_echoes_that_skip_whole_symbols_in_the_time_domain():
    keys = {"time_domain": True, "channel": "cdl-d", "delay_spread_ns": 1000, "subcarrier_spacing_khz": 960}
    assert_counts(scenario("ofdm", keys), "ls")
