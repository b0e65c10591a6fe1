"""Which field a name stands for, at each place in a document."""

from collections.abc import Iterator
from contextlib import contextmanager

from glasswork.core.errors import GlassworkError
from glasswork.pmml.document import MAX_NESTING, Element
from glasswork.pmml.fields import Domain, literal, treat
from glasswork.pmml.values import DATA_TYPES, Value, Words

#: Functions that call functions multiply, so a short file could hold any number of steps.
MAX_EXPANSION = 200_000


class Document:
    """What all parts of one file share while it is read.

    Attributes:
        inputs: The columns that the model needs, each as its cells are read.
        checked: The same columns after the mining schema.
        optional: Columns that only residuals need.
        treated: Fields after a MiningField's treatment, shared by the inner models that ask for the same.
        features: The kinds of output that the file asks for; others are not computed.
    """

    def __init__(self, root: Element, producer: str) -> None:
        self.producer = producer
        self.words = Words()
        self.declared = _by_name(root.one("DataDictionary"), "DataField")
        self.dictionary = root.first("TransformationDictionary")
        self.functions = _by_name(self.dictionary, "DefineFunction")
        self.features = {item.attributes.get("feature") for item in root.walk() if item.tag == "OutputField"}
        self.inputs: dict[str, Value] = {}
        self.checked: dict[str, Value] = {}
        self.optional: dict[str, Value] = {}
        self.treated: dict[object, Value] = {}
        self.targets: set[str] = set()
        self.expanded = 0
        self._columns: dict[str, Value] = {}
        self._depth = 0

    def column(self, name: str) -> Value:
        """A DataField. Its values are put in before an evaluation starts; otherwise they are gaps."""
        if name not in self._columns:
            element = self.declared[name]
            element.read = True
            fallback = "double" if element.get("optype", "") == "continuous" else "string"
            domain = Domain(element, element.choice("dataType", DATA_TYPES, fallback), self.words)
            self._columns[name] = Value(
                domain.kind, lambda rows: rows.positions * float("nan"), name, domain=domain
            )
        return self._columns[name]

    def unlisted(self, name: str) -> Value | None:
        """A column that the model uses although its mining schema leaves it out. It becomes an input."""
        if name not in self.declared or name in self.targets:
            return None
        if name not in self.checked:
            self.inputs[name] = self.column(name)
            field = Element("MiningField", {"name": name}, self.declared[name].line)
            self.checked[name] = treat(field, self.inputs[name], self.words, outermost=True)
        return self.checked[name]

    @contextmanager
    def nested(self, element: Element) -> Iterator[None]:
        self._depth += 1
        check_depth(self._depth, element)
        try:
            yield
        finally:
            self._depth -= 1


def check_depth(depth: int, element: Element) -> None:
    if depth > MAX_NESTING:
        raise GlassworkError(
            f"<{element.tag}> on line {element.line} of the PMML is nested past the limit of {MAX_NESTING} "
            "levels, or depends on itself. Export a simpler model."
        )


def _by_name(parent: Element | None, tag: str) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in parent.children if parent else []:
        if element.tag == tag and named.setdefault(element.get("name"), element) is not element:
            raise element.error(f"repeats the name {element.get('name')!r}")
    return named


class Scope:
    """Names that are in force. A derived field is read when it is first used, so an unused one does no harm."""

    def __init__(
        self, document: Document, parent: "Scope | None" = None, derived: Element | None = None
    ) -> None:
        self.document, self.parent = document, parent
        self.words = document.words
        self.fields: dict[str, Value] = {}
        self.waiting = _by_name(derived, "DerivedField")
        self.in_function = False

    def field(self, name: str, user: Element) -> Value:
        if (found := self.find(name)) is None:
            raise user.error(f"uses the field {name[:80]!r}, which is not defined there")
        return found

    def find(self, name: str) -> Value | None:
        scope: Scope | None = self
        while scope is not None:
            if name in scope.waiting:
                from glasswork.pmml.expressions import derived_field

                # While it is being read, its name stands for the outer field, if there is one.
                scope.fields[name] = derived_field(scope.waiting.pop(name), scope)
            if name in scope.fields:
                return scope.fields[name]
            scope = scope.parent
        return None if self.in_function else self.document.unlisted(name)

    def definition(self, name: str) -> Element | None:
        """The definition of a derived field that is read backwards, from a network's output to its target."""
        scope: Scope | None = self
        while scope is not None and name not in scope.waiting:
            scope = scope.parent
        return None if scope is None else scope.waiting[name]

    def literal(self, element: Element, name: str, kind: str) -> float:
        """An attribute as a value of type `kind`; NaN if it is absent."""
        text = element.get(name, None)
        return float("nan") if text is None else literal(element, text, kind, self.words)
