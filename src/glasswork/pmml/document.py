"""From XML to elements that remember whether they were read, so that nothing is skipped in silence."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

from lxml import etree

from glasswork.core.errors import GlassworkError, listing

MAX_BYTES = 2**30
#: Of models in models, predicates in predicates, and expressions with the fields that they read.
MAX_NESTING = 150

# They describe a model and play no part in its predictions.
_DESCRIPTIVE = {
    *("Extension", "MiningBuildTask", "ModelStats", "ModelExplanation", "ModelVerification", "Taxonomy"),
    *("Partition", "PCovMatrix", "EventValues", "Decisions", "Timestamp", "Annotation", "Application"),
}
# They count only when something names them.
_OPTIONAL = {"DataField", "DerivedField", "DefineFunction", "Header"}
_SEALED = {"resolve_entities": False, "load_dtd": False, "no_network": True}
_REQUIRED: Any = object()
_LAST_EXACT_LINE = 65_534


class Element:
    """An XML element with no namespace. Asking for a child marks it as read."""

    __slots__ = ("attributes", "children", "line", "nodes", "read", "tag", "text", "vendor")

    def __init__(self, tag: str, attributes: dict[str, str], line: int, text: str = "") -> None:
        self.tag, self.attributes, self.line, self.text = tag, attributes, line, text
        self.children: list[Element] = []
        self.nodes: Any = None
        self.read = False
        # Exporters write a feature as "x-feature" until a version of the standard has it.
        self.vendor = [name[2:] for name in self.attributes if name.startswith("x-")]

    @classmethod
    def of(cls, source: Any) -> "Element":
        return cls(source.tag.rpartition("}")[2], dict(source.items()), line_of(source), source.text or "")

    def all(self, *tags: str) -> list["Element"]:
        found = [child for child in self.children if child.tag in tags]
        for child in found:
            child.read = True
        return found

    def first(self, *tags: str) -> "Element | None":
        for child in self.children:
            if child.tag in tags:
                child.read = True
                return child
        return None

    def one(self, *tags: str) -> "Element":
        if found := self.first(*tags):
            return found
        if len(tags) > 1:
            # Whatever stands in the place of these alternatives is one that we do not know.
            self.refuse_unread()
        raise self.error(f"lacks {'one of ' * (len(tags) > 1)}{listing(tags)}")

    def inside(self, container: str, *tags: str) -> list["Element"]:
        """The children of a child that may be absent."""
        found = self.first(container)
        return found.all(*tags) if found else []

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        if name in self.vendor:
            self.vendor.remove(name)
            self.attributes.setdefault(name, self.attributes[f"x-{name}"])
        value = self.attributes.get(name, default)
        if value is _REQUIRED:
            raise self.error(f"lacks the attribute {name!r}")
        return value

    def number(self, name: str, default: Any = _REQUIRED) -> Any:
        text = self.get(name, default)
        return self.parse(text) if isinstance(text, str) else text

    def parse(self, text: str) -> float:
        try:
            return float(text)
        except ValueError:
            raise self.error(f"has {text[:60]!r} where a number belongs") from None

    def choice(self, name: str, allowed: Collection[str], default: Any = _REQUIRED) -> Any:
        value = self.get(name, default)
        if value is default:
            return value
        if value.removeprefix("x-") not in allowed:
            raise self.unsupported(f'{name}="{value[:60]}"')
        return value.removeprefix("x-")

    def flag(self, name: str, default: bool) -> bool:
        return self.choice(name, ("true", "false", "1", "0"), default) in (True, "true", "1")

    def error(self, fault: str) -> GlassworkError:
        return malformed(self.tag, self.line, fault)

    def unsupported(self, detail: str = "") -> GlassworkError:
        return unsupported(self.tag, self.line, detail)

    def walk(self) -> Iterator["Element"]:
        pending = [self]
        while pending:
            yield (element := pending.pop())
            pending += reversed(element.children)

    def refuse_unread(self) -> None:
        """Refuse the first thing here that nothing asked for."""
        pending = [self]
        while pending:
            element = pending.pop()
            if not element.read and element is not self:
                if element.tag in _OPTIONAL:
                    continue
                raise element.unsupported()
            if element.vendor:
                raise element.unsupported(f"the attribute x-{element.vendor[0]}")
            pending += reversed(element.children)


def malformed(tag: str, line: int, fault: str) -> GlassworkError:
    return GlassworkError(f"<{tag}> on line {line} of the PMML {fault}. Export the model again.")


def unsupported(tag: str, line: int, detail: str = "") -> GlassworkError:
    return GlassworkError(
        f"<{tag}>{f' with {detail}' if detail else ''} on line {line} of the PMML is not supported there, and "
        "could change the result. Export the model without it; docs/pmml.md lists what is supported."
    )


def line_of(source: Any) -> int:
    line: int = source.sourceline or 0
    if line > _LAST_EXACT_LINE:
        # Past 16 bits, libxml2 gives the line on which the next run of text ends.
        line -= (source.text or (not len(source) and source.tail) or "").count("\n")
    return line


def convert(source: Any, trees: dict[Any, Any]) -> Element:
    """An lxml element and all below it, less the descriptive parts. `trees` holds the nodes already read."""
    root = Element.of(source)
    pending = [(source, root)]
    while pending:
        source, element = pending.pop()
        element.nodes = trees.get(source)
        for below in source:
            child = Element.of(below)
            if element.tag == "row":
                child.read = True
            elif child.tag == "Extension" and element.tag == "BayesInputs":
                # Before PMML 4.2, R put its Gaussian inputs here.
                hidden = [(inner, Element.of(inner)) for inner in below.iterchildren("{*}BayesInput")]
                element.children += [made for _, made in hidden]
                pending += hidden
                continue
            elif child.tag in _DESCRIPTIVE:
                continue
            else:
                child.tag = child.tag.removeprefix("X-")
            element.children.append(child)
            pending.append((below, child))
    return root


class _FirstLook:
    """A parser's target that turns away other XML, and any declaration of entities before it is read."""

    def doctype(self, *declaration: object) -> None:
        raise GlassworkError(
            "The file has a <!DOCTYPE>, which PMML 3 and 4 do not use. Entities and other files are never "
            "read: remove the declaration."
        )

    def start(self, tag: str, attributes: object) -> None:
        if (name := tag.rpartition("}")[2]) != "PMML":
            raise GlassworkError(
                f"This is not PMML: its first element is <{name}>. Export the model as PMML."
            )
        raise StopIteration

    def close(self) -> None:
        pass


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise GlassworkError(
            f"The PMML is past the limit of {MAX_BYTES // 2**20:,} MiB. Export a smaller model."
        )


def parse(content: bytes) -> tuple[Element, str]:
    """The PMML element, and the name of the program that wrote it."""
    from glasswork.pmml.nodes import NodeTable

    check_size(len(content))
    trees: dict[Any, NodeTable] = {}
    try:
        with suppress(StopIteration):
            etree.fromstring(content, etree.XMLParser(target=_FirstLook(), **_SEALED))
        events = etree.iterparse(
            BytesIO(content),
            tag=("{*}TreeModel", "{*}DecisionTree"),
            huge_tree=True,
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
            **_SEALED,
        )
        for _, model in events:
            # Each tree becomes plain lists as soon as it ends: as XML it takes 13 times its size in memory.
            for node in model.iterchildren("{*}Node"):
                trees[node] = NodeTable(node)
                node.clear(keep_tail=True)
    except etree.XMLSyntaxError as error:
        if "depth" in str(error).lower():
            raise GlassworkError(
                f"The PMML is nested past the limit of 2,048 levels on line {error.lineno}. Export a shallower model."
            ) from error
        raise GlassworkError(
            f"The file is not well-formed XML: {error.msg}. Export the model again."
        ) from error
    producer = events.root.find("{*}Header/{*}Application")
    return convert(events.root, trees), "" if producer is None else producer.get("name", "")
