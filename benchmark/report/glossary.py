"""The words of the board, each defined once."""

from ..core.access import Access
from ..statistics.overall import WORST_GAP_DB
from .document import TextCell, TextTable

SCORE_KEY = (
    "A gap is the SNR that an entry needs for a scenario's target, minus what the bound needs. An overall score is the "
    f'mean gap, so lower is better. A missed target, a failure and "not supported" count as {WORST_GAP_DB:g} dB, and '
    "no gap counts as more. An entry that was not run on one of the scenarios has no score. Brackets hold 95% "
    "intervals over the frames."
)
COST_KEY = (
    "Lower and further left is better. The line joins the entries that no other beats in both gap and cost. A cost is "
    "the median over the scenarios. One on which an entry has no result counts as its most costly."
)
ACCESS = {
    Access.NONE: "nothing but the signal that it decodes",
    Access.UNLABELLED: "received signals, without the bits that were sent",
    Access.LABELLED: "pilots or a small budget of signals, with the bits that were sent",
    Access.UNLIMITED: "as much labelled data as it was first trained on",
    Access.CHANNEL: "the true channel",
}
TERMS = {
    "Entry": "A receiver or detector. It turns a received signal into a likelihood for each bit.",
    "Task": "A kind of radio link. Entries compete within one task.",
    "Scenario": "The conditions that entries are trained in (the source), and those they are tested in (the target).",
    "Suite": "A fixed list of scenarios. An entry's score in a suite is its mean gap over them.",
    "Frame": "What a link draws at once, independently of all others: a tag's frame, an OFDM grid or a PUSCH slot.",
    "Target budget": "The small, fixed set of frames from the target conditions on which a receiver may adapt.",
    "Access": (
        f'What an entry gets of the target conditions. With "none" it gets {ACCESS[Access.NONE]}. With "unlabelled" it '
        f'gets {ACCESS[Access.UNLABELLED]}. With "labelled" or "pilots" it gets {ACCESS[Access.LABELLED]}.'
    ),
    "Reference, or genie": (
        f"An entry that gets more than a deployed one could: {ACCESS[Access.CHANNEL]}, or {ACCESS[Access.UNLIMITED]}. "
        "It is shown for comparison, and is not ranked."
    ),
    "Bound": "The genie that knows the channel and every impairment. It is called oracle in the built-in tasks.",
    "Headline": "The SNR that an entry needs to reach the scenario's target error rate.",
    "Gap": "How many dB more SNR than the bound an entry needs to reach the scenario's target error rate.",
    "Rank": "Entries share a rank unless a paired test on the same frames shows that one is better.",
    "Profile": (
        'The size of a run. "standard" is for results to publish, "quick" has fewer frames and less training, and '
        '"paper" has the data sizes of the papers. Results of different profiles are never compared.'
    ),
    "Record": "The stored error counts of one entry in one scenario. Every table and figure is computed from records.",
    "Backbone": "The neural network that a transfer strategy, such as full fine-tuning, is applied to.",
    "Shipped weights": "Trained weights that come with the package. A run loads them, and skips their training.",
    "SNR": "The signal-to-noise ratio. For a coded link it may be Eb/N0, the SNR for each bit of information.",
    "BER, BLER": "The bit error rate and the block error rate.",
    "MACs": "The multiply-accumulate operations that an entry spends on one frame.",
}


def table() -> TextTable:
    """All the terms."""
    return TextTable("Glossary", ["Term", "Meaning"], [list(map(TextCell, term)) for term in TERMS.items()])
