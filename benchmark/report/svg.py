"""Turns matplotlib's SVG into half as much markup, fit to stand on one page with others."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

REFERENCE = re.compile(r"(?:^|(?<=url\())#(\w+)")


def inline(svg: str, prefix: str) -> str:
    """`prefix` keeps ids and classes apart from those of other drawings. The parts of curve N get data-curve="N"."""
    root = ElementTree.fromstring(svg)
    root.remove(root.findall("{*}metadata")[0])
    used = {name for element in root.iter() for value in element.attrib.values() for name in REFERENCE.findall(value)}
    classes: dict[str, str] = {}
    for element in root.iter():
        element.tag, element.tail = element.tag.rpartition("}")[2], None
        element.text = None if len(element) else element.text
        element.attrib = {key.rpartition("}")[2]: _shortened(key, value, prefix) for key, value in element.items()}
        name = element.attrib.pop("id", "")
        if name in used:
            element.set("id", prefix + name)
        elif curve := re.match(r"curve-(\d+)-", name):
            element.set("data-curve", curve[1])
        if style := element.attrib.pop("style", ""):
            element.set("class", classes.setdefault(style, f"{prefix}{len(classes)}"))
        if element.get("transform", "").startswith("rotate(-0 "):
            del element.attrib["transform"]
    _open_plain_groups(root)
    ElementTree.SubElement(root, "style").text = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    return ElementTree.tostring(root, "unicode")


def _shortened(key: str, value: str, prefix: str) -> str:
    if key in ("d", "x", "y"):
        return re.sub(r" ?([A-Za-z]) ?", r"\1", re.sub(r"(\.\d\d)\d+", r"\1", " ".join(value.split())))
    return REFERENCE.sub(rf"#{prefix}\1", value)


def _open_plain_groups(parent: Element) -> None:
    for child in parent:
        _open_plain_groups(child)
    parent[:] = [each for child in parent for each in (child if child.tag == "g" and not child.attrib else [child])]
