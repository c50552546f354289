"""Error rates against figures from outside the project."""

import pytest
import torch
from support import reference, same_proportion, score, write

from benchmark.phy.ldpc import ldpc_code


@pytest.mark.parametrize("row", [reference("backscatter_lrt.csv")[index] for index in (0, 3, 6, 8, 10)], ids=str)
def test_lrt(row):
    # Like the reference, a new channel for every bit, which makes the bits independent trials.
    scenario = write("point.toml", 'task = "backscatter"\n[source]\npilots = 2\nsymbols_per_frame = 3')
    settings = {"ambient": row["ambient"], "zeta_db": float(row["zeta_db"]), "snr_db": float(row["snr_db"])}
    (point,) = score(scenario, "lrt", settings | {"min_frames": 16_000, "max_frames": 16_000}).itertuples()
    assert same_proportion(point.bit_errors, point.bits, int(row["bit_errors"]), int(row["bits"]))


@pytest.mark.parametrize(("entry", "points"), [("perfect-csi", [-2.0, -1.5, -1.0]), ("ls", [1.5, 2.0, 2.5])])
def test_textbook_receivers(entry, points):
    column = f"{entry.replace('-', '_')}_bler"
    expected = {float(row["ebno_db"]): float(row[column]) for row in reference("ofdm_cdl_c_qpsk.csv")}
    table = score("ofdm-cdl-c", entry, {"ebno_db": points, "min_frames": 4096})
    assert len(table) == 3
    for point in table.itertuples():
        # The tutorial stopped each point at about a thousand block errors.
        blocks = round(1000 / expected[point.x])
        assert same_proportion(point.block_errors, point.blocks, 1000, blocks)


@pytest.mark.parametrize("row", reference("ldpc_awgn_n1024_k512.csv")[:3], ids=str)
def test_decoder(row):
    code, random = ldpc_code(512, 1024), torch.Generator().manual_seed(0)
    blocks = max(2000, int(row["blocks"]))
    bits = torch.randint(2, (blocks, 512), generator=random, dtype=torch.uint8)
    variance = 10 ** (-float(row["ebno_db"]) / 10)
    received = 2.0 * code.encode(bits) - 1 + variance**0.5 * torch.randn(blocks, 1024, generator=random)
    errors = int((code.decode(2 * received / variance).info_bits != bits).any(1).sum())
    assert same_proportion(errors, blocks, int(row["block_errors"]), int(row["blocks"]))
