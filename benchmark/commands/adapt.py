"""`benchmark adapt`: writes an adapted receiver in a form that needs torch alone."""

import io
from pathlib import Path

import safetensors.torch
import torch

from ..errors import BadInput
from ..files import refuse_existing, write_atomically
from ..hashing import Stream
from ..notebook import condition_at, llrs, one_spec, trained_entry
from ..runner.handlers import resolve_device
from ..runner.scoring import scored_view
from ..scenario.scenario import Scenario
from ..tasks.ofdm.grids import Grids
from ..tasks.ofdm.receiver import Receiver

FILES = ("model.pt2", "weights.safetensors", "example.safetensors", "example.py")
EXAMPLE = '''"""Runs the adapted receiver on the grids in example.safetensors. It needs torch and safetensors."""

from pathlib import Path

import safetensors.torch
import torch

folder = Path(__file__).parent
receiver = torch.export.load(folder / "model.pt2").module()
example = safetensors.torch.load_file(folder / "example.safetensors")  # also holds the grid's pilots and data_mask

with torch.no_grad():
    # y [B, antennas, symbols, subcarriers] complex64 and noise_variance [B] give [B, coded bits] of log P(1)/P(0)
    llr = receiver(example["y"], example["noise_variance"])

torch.testing.assert_close(llr, example["llr"], rtol=1e-3, atol=1e-3)
print(f"{list(llr.shape)} LLRs agree with the benchmark's.")
'''


def adapt(scenario: Scenario, entry: str, x: float | None, seed: int, device: str, out: Path) -> str:
    for name in FILES:
        refuse_existing(out / name)
    if not scenario.task.has_target_budget:
        raise BadInput(f"--scenario {scenario.name}: detectors adapt anew to each frame. Use `benchmark detect`.")
    condition = condition_at(scenario, x)
    receiver = trained_entry(one_spec(entry), scenario, condition, seed, resolve_device(device))
    assert isinstance(receiver, Receiver)
    link, snr_db = scenario.task.link(condition.target.domain), condition.target.domain.snr
    grids = scored_view(receiver, link.sample(Stream(seed, "target", "validation"), 0, (snr_db, snr_db))[:4], "cpu")
    assert isinstance(grids, Grids)
    module = receiver.standalone(grids).cpu().eval()
    batch = {0: torch.export.Dim.AUTO}
    model = io.BytesIO()
    torch.export.save(
        torch.export.export(module, (grids.y.clone(), grids.noise_variance.clone()), dynamic_shapes=(batch, batch)),
        model,
    )
    example = {name: vars(grids)[name] for name in ("y", "noise_variance", "pilots", "data_mask")} | {
        "llr": llrs(receiver, grids)
    }
    weights = {name.removeprefix("network."): value for name, value in module.state_dict().items() if "." in name}
    stored = (
        safetensors.torch.save({name: value.contiguous().clone() for name, value in each.items()})
        for each in (weights, example)
    )
    for name, content in zip(FILES, (model.getvalue(), *stored, EXAMPLE.encode()), strict=True):
        write_atomically(out / name, content)
    return f"Wrote {', '.join(FILES)} to {out}. Try: python {out / 'example.py'}"
