"""From the content of a file in format 1 to format 2. Format 1 had two tasks, and one block in a sample."""

from typing import Any

DETECTORS = "cmnet-dtl cmnet-frozen cmnet-scratch ed lrt max-eigenvalue pilot-lrt protonet semi-blind svm"
RECEIVERS = """feature-extraction full-finetune hybrid hybrid-frozen lmmse lmmse-adapted lora ls no-transfer
partial-finetune perfect-csi scratch scratch-full self-training"""
WORDINGS: dict[str, dict[str, Any]] = {
    "backscatter": {"title": "Backscatter detectors", "access": {"labelled": "pilots"}, "lineup": DETECTORS.split()},
    "ofdm": {"title": "OFDM receivers", "sample": "grid", "snr": "Eb/N0", "lineup": RECEIVERS.split()},
}


def migrate(content: dict[str, Any]) -> dict[str, Any]:
    """`content` is that of a board, a record, or an export's manifest."""
    if "board" in content:
        return content | {"board": migrate(content["board"])}
    if "identity" in content:
        return content | {"settings": content["identity"], "wording": WORDINGS[content["task"]]}
    entry = dict(content["entry"])
    if (whole_frame := entry.pop("whole_frame")) is not None:
        entry["columns"] = {"Decides": "per frame" if whole_frame else "per symbol"}
    # No other entry could take a built-in one's name. Only these two parameters could name a user's file.
    parameters = entry["parameters"]
    own_files = parameters.get("weights") or parameters.get("backbone", "auto") not in ("auto", "compact", "paper")
    entry["built_in"] = entry["name"] in f"{DETECTORS} {RECEIVERS}".split() and not own_files
    points = [point | {"finished": content["status"] == "complete"} for point in content["points"]]
    latency = content["latency"] and content["latency"] | {"x": points[len(points) // 2]["x"] if points else None}
    return content | {"entry": entry, "points": points, "latency": latency}
