"""SigMF's names for complex sample types. Imports no NumPy, since the scenario keys need them."""

_ORDERS = {"le": "<", "be": ">"}
_WIDE = (("f", 32), ("f", 64), ("i", 16), ("i", 32), ("u", 16), ("u", 32))

SAMPLE_TYPES = {"ci8": "i1", "cu8": "u1"} | {
    f"c{kind}{bits}_{order}": f"{sign}{kind}{bits // 8}" for kind, bits in _WIDE for order, sign in _ORDERS.items()
}
"""The NumPy type of I and of Q."""

RAW_SUFFIXES = {
    **dict.fromkeys((".cfile", ".cf32", ".fc32", ".c64", ".iq", ".bin", ".dat", ".raw", ""), "cf32_le"),
    **dict.fromkeys((".cf64", ".fc64"), "cf64_le"),
    **dict.fromkeys((".cs32", ".ci32", ".sc32"), "ci32_le"),
    **dict.fromkeys((".cs16", ".ci16", ".sc16"), "ci16_le"),
    **dict.fromkeys((".cs8", ".ci8", ".sc8"), "ci8"),
    ".cu16": "cu16_le",
    ".cu8": "cu8",
}
"""The type that a raw file is taken to have, where none is stated."""
