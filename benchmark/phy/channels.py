"""Multipath channels from Sionna's TR 38.901 models."""

import math
from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from ..core.hashing import derive_seed
from ..core.link import generator
from .radio import SITE_MODELS, Band, Radio
from .ray_coupling import shuffle_angles
from .ray_sum import RaySum
from .signals import phasor
from .sionna_phy import phy
from .tapped_delay_line import TappedDelayLine

# The release that the paper used; Sionna's default is newer.
SIONNA_OPTIONS = {"spec_version": "16.1", "device": "cpu", "precision": "single"}


class Paths(NamedTuple):
    """The multipath components of a batch of B channels at A antennas."""

    gains: Tensor  # [B, A, time, paths]
    delays: Tensor  # [B, paths], in seconds

    def phase_ramps(self, domain: Band) -> Tensor:
        """[B, paths, K]: what each delay does to each subcarrier."""
        frequencies = torch.tensor(domain.subcarrier_frequencies_hz)
        return phasor(-2 * math.pi * frequencies * self.delays[..., None])

    def frequency_response(self, domain: Band) -> Tensor:
        """[B, A, time, K]."""
        return (self.gains.flatten(1, 2) @ self.phase_ramps(domain)).unflatten(1, self.gains.shape[1:3])


class Fading(Protocol):
    """The channel from one terminal."""

    def draw(self, seed: int, count: int, times: int, rate_hz: float) -> Paths:
        """`count` independent channels, each at `times` instants that follow each other at `rate_hz`."""


class Terminal(NamedTuple):
    """A terminal with an isotropic antenna, whose power control makes up for all but the fast fading."""

    slowest_mps: float
    """Each channel draws its speed uniformly between this and the domain's."""
    antenna_correlation: float = 0.0
    """Between the base station's outermost antennas, in the TDL models."""


class ChannelModel:
    """One of a domain's channels. With `stock`, every step is Sionna's own.

    Without a `terminal`, it has the directional element of TR 38.901 and the domain's speed.
    """

    def __init__(self, name: str, domain: Radio, terminal: Terminal | None = None, *, stock: bool = False) -> None:
        self._name, self._antennas, self._speeds = name, domain.antennas, _speeds(name, domain, terminal)
        self._model = None if name == "awgn" else _sionna_model(name, domain, stock, terminal)

    def draw(self, seed: int, count: int, times: int, rate_hz: float) -> Paths:
        if self._model is None:
            return Paths(torch.ones(count, self._antennas, times, 1, dtype=torch.complex64), torch.zeros(count, 1))
        # Sionna draws from its global generator, and in places from torch's, which an entry may be using.
        with torch.random.fork_rng(devices=[]), torch.inference_mode():
            torch.default_generator.manual_seed(derive_seed(seed, "torch"))
            phy.config.torch_rng("cpu").manual_seed(seed)
            if self._name in SITE_MODELS:
                speeds = {"min_ut_velocity": self._speeds[0], "max_ut_velocity": self._speeds[1]}
                self._model.reset_topology()
                topology = phy.channel.gen_single_sector_topology(count, 1, self._name, device="cpu", **speeds)
                self._model.set_topology(*topology)
                gains, delays = self._model(times, rate_hz)
            else:
                gains, delays = self._model(count, times, rate_hz)
        # Inference mode speeds up Sionna's many small operations, but autograd takes only copies of its tensors.
        return Paths(gains.clone()[:, 0, :, 0, 0].mT, delays.clone()[:, 0, 0])


class Mixture:
    """Several channel models, each equally likely."""

    def __init__(self, names: tuple[str, ...], domain: Radio) -> None:
        self._models = [ChannelModel(name, domain) for name in names]

    def draw(self, seed: int, count: int, times: int, rate_hz: float) -> Paths:
        choices = torch.randint(len(self._models), (count,), generator=generator(seed, "mixture"))
        drawn = [
            (chosen, model.draw(derive_seed(seed, index), int(chosen.sum()), times, rate_hz))
            for index, model in enumerate(self._models)
            if (chosen := choices == index).any()
        ]
        if len(drawn) == 1:
            return drawn[0][1]
        most = max(paths.delays.shape[1] for _, paths in drawn)
        gains = torch.zeros(count, *drawn[0][1].gains.shape[1:3], most, dtype=torch.complex64)
        delays = torch.zeros(count, most)
        for chosen, paths in drawn:
            gains[chosen, ..., : paths.delays.shape[1]] = paths.gains
            delays[chosen, : paths.delays.shape[1]] = paths.delays
        return Paths(gains, delays)


class PlaneWave:
    """One still ray from `angle_deg` off the array's broadside, with a new phase in each draw.

    The array is that of the 3GPP models: a row of vertical elements half a wavelength apart, and then the horizontal
    elements in the same places. The ray is polarised at 45 degrees, so it reaches them all with unit gain.
    """

    def __init__(self, angle_deg: float, antennas: int) -> None:
        places = torch.arange(antennas) % max(antennas // 2, 1)
        self._radians = math.pi * math.sin(math.radians(angle_deg)) * places

    def draw(self, seed: int, count: int, times: int, rate_hz: float) -> Paths:
        turn = 2 * math.pi * torch.rand(count, 1, generator=generator(seed, "phase"))
        return Paths(phasor(self._radians + turn)[..., None, None].repeat(1, 1, times, 1), torch.zeros(count, 1))


def _speeds(name: str, domain: Radio, terminal: Terminal | None) -> tuple[float, float]:
    return terminal.slowest_mps if terminal else domain.speed_in(name), domain.speed_in(name)


def antenna_correlation(antennas: int, outermost: float) -> Tensor:
    """[A, A]: the base station's correlation matrix of TS 38.104, annex G.2.3.1, whose alpha is `outermost`.

    >>> antenna_correlation(4, 0.9)[0]
    tensor([1.0000, 0.9884, 0.9543, 0.9000], dtype=torch.float64)
    """
    places = torch.linspace(0, 1, antennas, dtype=torch.float64)
    return outermost ** (places[:, None] - places).square()


def _sionna_model(name: str, domain: Radio, stock: bool, terminal: Terminal | None = None) -> Any:
    """`name` is that of a scenario key, or one of the fixed profiles of TS 38.104 such as `tdl-b100`."""
    tr38901 = phy.channel.tr38901
    family, _, letter = name.partition("-")
    delay_spread = None if len(letter) > 1 else domain.delay_spread_ns * 1e-9
    profile = (letter.upper(), delay_spread, domain.carrier_hz)
    speeds = dict(zip(("min_speed", "max_speed"), _speeds(name, domain, terminal), strict=True))
    if family == "tdl":
        model = tr38901.TDL(*profile, num_rx_ant=domain.antennas, **speeds, **SIONNA_OPTIONS)
        if stock or not terminal:
            return model
        return TappedDelayLine(model, antenna_correlation(domain.antennas, terminal.antenna_correlation))

    element = {"antenna_pattern": "38.901", "carrier_frequency": domain.carrier_hz, "device": "cpu"}
    station = tr38901.Antenna("single", "V", **element)
    if domain.antennas > 1:
        station = tr38901.AntennaArray(1, domain.antennas // 2, "dual", "VH", **element)
    sender = tr38901.Antenna("single", "V", **element | ({"antenna_pattern": "omni"} if terminal else {}))
    if family == "cdl":
        model, summing = tr38901.CDL(*profile, sender, station, "uplink", **speeds, **SIONNA_OPTIONS), "_cir_gen"
    else:
        site = tr38901.UMi if family == "umi" else tr38901.UMa
        losses = {"enable_pathloss": False, "enable_shadow_fading": False}
        model = site(domain.carrier_hz, "low", sender, station, "uplink", **losses, **SIONNA_OPTIONS)
        summing = "_cir_sampler"
        if not stock:
            model._ray_sampler._shuffle_angles = partial(shuffle_angles, model._ray_sampler)
    if not stock:
        delattr(model, summing)
        setattr(model, summing, RaySum(station, domain.carrier_hz, is_isotropic=bool(terminal)))
    return model
