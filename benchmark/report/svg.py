"""Turns matplotlib's SVG into a third as much markup, fit to stand on one page with others."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

REFERENCE = re.compile(r"(?:^|(?<=url\())#(\w+)")


def inline(svg: str, prefix: str, classes: dict[str, str]) -> str:
    """`prefix` keeps ids apart from those of other drawings. The parts of curve N get data-curve="N".

    `classes` names the styles that the page has so far, and gains those that this drawing defines.
    """
    root = ElementTree.fromstring(svg)
    root.remove(root.findall("{*}metadata")[0])
    used = (name for element in root.iter() for value in element.attrib.values() for name in REFERENCE.findall(value))
    ids = {name: f"{prefix}{number}" for number, name in enumerate(dict.fromkeys(used))}
    known = len(classes)
    for element in root.iter():
        element.tag, element.tail = element.tag.rpartition("}")[2], None
        element.text = None if len(element) else element.text
        element.attrib = {key.rpartition("}")[2]: _shortened(key, value, ids) for key, value in element.items()}
        name = element.attrib.pop("id", "")
        if name in ids:
            element.set("id", ids[name])
        elif curve := re.match(r"curve-(\d+)-", name):
            element.set("data-curve", curve[1])
        if style := element.attrib.pop("style", ""):
            element.set("class", classes.setdefault(style, f"c{len(classes)}"))
        if element.get("transform", "").startswith("rotate(-0 "):
            del element.attrib["transform"]
    _open_plain_groups(root)
    strokes = {name for style, name in classes.items() if "fill: none" in style}
    for group in list(root.iter()):
        _join_strokes(group, strokes)
        _share_marker_class(group)
    rules = [f".{name}{{{style}}}" for style, name in classes.items()]
    ElementTree.SubElement(root, "style").text = "".join(rules[known:])
    return ElementTree.tostring(root, "unicode")


def _shortened(key: str, value: str, ids: dict[str, str]) -> str:
    if key in ("d", "x", "y"):
        return re.sub(r" ?([A-Za-z]) ?", r"\1", re.sub(r"(\.\d\d)\d+", r"\1", " ".join(value.split())))
    return REFERENCE.sub(lambda match: f"#{ids[match[1]]}", value)


def _open_plain_groups(parent: Element) -> None:
    for child in parent:
        _open_plain_groups(child)
    parent[:] = [each for child in parent for each in (child if child.tag == "g" and not child.attrib else [child])]


def _join_strokes(group: Element, strokes: set[str]) -> None:
    """Unfilled paths that look alike become one, unless more than a tick mark is drawn between them."""
    last, last_look = Element("path"), None
    for child in list(group):
        look = {key: value for key, value in child.items() if key != "d"}
        if look == last_look:
            last.attrib["d"] += child.get("d", "")
            group.remove(child)
        elif child.tag != "use":
            is_stroke = child.tag == "path" and look.get("class") in strokes and "d" in child.attrib
            last, last_look = child, look if is_stroke else None


def _share_marker_class(group: Element) -> None:
    looks = {(child.tag, child.get("class")) for child in group}
    if group.tag == "g" and len(looks) == 1 and "class" not in group.attrib:
        ((tag, name),) = looks
        if tag == "use" and name:
            group.set("class", name)
            for child in group:
                del child.attrib["class"]
