"""The kinds of model, a module each, and what they all have around them."""

from importlib import import_module

from glasswork.pmml.answers import Setting, Target
from glasswork.pmml.document import Element
from glasswork.pmml.fields import OPTYPES, treat
from glasswork.pmml.outputs import apply_target, read_outputs
from glasswork.pmml.scope import Document, Scope
from glasswork.pmml.values import constant

#: The module whose `read(setting)` gives each element's answers.
MODELS = {
    "TreeModel": "tree",
    "MiningModel": "segments",
    "RegressionModel": "regression",
    "GeneralRegressionModel": "general",
    "NaiveBayesModel": "bayes",
    "SupportVectorMachineModel": "svm",
    "NearestNeighborModel": "neighbours",
    "NeuralNetwork": "network",
    "Scorecard": "scorecard",
    "RuleSetModel": "rules",
}
#: PMML 3 composed models from these, which have no mining schema.
EMBEDDED = {"DecisionTree": "tree", "Regression": "regression"}
_USAGES = ("active", "predicted", "target", "supplementary", "frequencyWeight", "analysisWeight")


def read_model(element: Element, outer: Scope | Document, inherited: Target | None = None) -> Setting:
    """A model with its answers and outputs. `inherited` is the target of an inner model that names none."""
    document = outer if isinstance(outer, Document) else outer.document
    with document.nested(element):
        if not element.flag("isScorable", True):
            raise element.unsupported('isScorable="false"')
        function = element.choice("functionName", ("regression", "classification", "mixed"))
        classify = function == "classification"
        fields = [] if element.tag in EMBEDDED else element.one("MiningSchema").all("MiningField")
        usages = [field.choice("usageType", _USAGES, "active") for field in fields]
        names = [
            f.get("name") for f, usage in zip(fields, usages, strict=True) if usage in ("predicted", "target")
        ]
        active = [field for field, usage in zip(fields, usages, strict=True) if usage == "active"]
        if not names and (named := element.get("targetFieldName", element.get("targetVariableName", None))):
            names, active = [named], [field for field in active if field.get("name") != named]
        if outer is document:
            document.targets = set(names)
        local = element.first("LocalTransformations")
        scope = (
            _outer_scope(active, outer, local)
            if isinstance(outer, Document)
            else _inner_scope(active, outer, local)
        )
        targets = [_target(name, document, classify) for name in names]
        for target in targets:
            target.optype = _optype(target, fields, element.inside("Targets", "Target"))
        targets = targets or [inherited or Target(None, "string" if classify else "double")]
        single = element.choice("mathContext", ("float", "double"), "double") == "float"
        setting = Setting(element, Scope(document, scope, local), targets, classify, single)
        setting.answers = import_module(f"{__name__}.{(MODELS | EMBEDDED)[element.tag]}").read(setting)
        for item in element.inside("Targets", "Target"):
            for position, answer in enumerate(setting.answers):
                if item.get("field", None) in (None, answer.target.name) or len(targets) == 1:
                    setting.answers[position] = apply_target(answer, item, single)
            item.all("TargetValue")
        if any(answer.classes == [] for answer in setting.answers):
            raise element.error("names no classes")
        read_outputs(setting)
        return setting


def _target(name: str, document: Document, classify: bool) -> Target:
    if name not in document.declared:
        return Target(name, "string" if classify else "double")
    domain, element = document.column(name).domain, document.declared[name]
    target = Target(name, domain.kind, domain.optype)
    if classify or domain.optype != "continuous":
        target.levels = [target.label(text, element) for text in domain.texts["valid"]]
        target.display = {target.label(text, element): shown for text, shown in domain.display.items()}
    return target


def _optype(target: Target, fields: list[Element], items: list[Element]) -> str | None:
    """A Target overrides the MiningField, and that the DataField. SAS calls a target ordinal only in its Target."""
    declared = [field for field in fields if field.get("name") == target.name]
    declared += [item for item in items if item.get("field", target.name) == target.name]
    optype = target.optype
    for element in declared:
        optype = element.choice("optype", OPTYPES, optype)
    return optype


def _derives(name: str, *holders: Element | None) -> bool:
    return any(
        child.attributes.get("name") == name for holder in holders if holder for child in holder.children
    )


def _outer_scope(active: list[Element], document: Document, local: Element | None) -> Scope:
    """The user's columns after the mining schema, under the file's dictionary of transformations."""
    scope = Scope(document)
    for field in active:
        name = field.get("name")
        if name not in document.declared:
            if _derives(name, document.dictionary, local):
                continue
            raise field.error(f"uses the field {name[:80]!r}, which is not in the data dictionary")
        column = document.column(name)
        if column.kind == "string" and column.domain.texts["valid"] == ["pseudoValue"]:
            # R adds this to a naive Bayes model that has no categorical input. No table has such a column.
            scope.fields[name] = constant(column.kind, column.domain.levels[0])
            continue
        document.inputs[name] = column
        scope.fields[name] = document.checked[name] = treat(field, column, document.words, outermost=True)
    return Scope(document, scope, document.dictionary)


def _inner_scope(active: list[Element], outer: Scope, local: Element | None) -> Scope:
    document, scope = outer.document, Scope(outer.document, outer)
    for field in active:
        name = field.get("name")
        if field.attributes.keys() <= {"name", "usageType", "importance"} or _derives(name, local):
            continue
        # A field that is listed but unknown is refused only if something uses it.
        if (given := outer.find(name)) is None:
            continue
        key = (given, *sorted(item for item in field.attributes.items() if item[0] != "importance"))
        treated = treat(field, given, document.words, outermost=False)
        scope.fields[name] = document.treated.setdefault(key, treated)
    return scope
