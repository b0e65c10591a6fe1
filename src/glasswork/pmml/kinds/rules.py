"""RuleSetModel."""

import numpy as np

from glasswork.pmml.answers import Answer, Scores, Setting, pick
from glasswork.pmml.document import Element
from glasswork.pmml.kinds.regression import product
from glasswork.pmml.kinds.scorecard import first_true
from glasswork.pmml.predicates import read_condition
from glasswork.pmml.values import Rows, Value, constant


def _flatten(owner: Element, above: list[Value], setting: Setting) -> list[tuple[Element, Value]]:
    """Each simple rule, with the condition that it and the compound rules around it all hold."""
    rules = []
    with setting.scope.document.nested(owner):
        for rule in owner.all("SimpleRule", "CompoundRule"):
            conditions = [*above, read_condition(rule, setting.scope)]
            rules += (
                [(rule, product(conditions))]
                if rule.tag == "SimpleRule"
                else _flatten(rule, conditions, setting)
            )
    return rules


def read(setting: Setting) -> list[Answer]:
    target, rule_set = setting.target, setting.element.one("RuleSet")
    method = (rule_set.all("RuleSelectionMethod") or [rule_set.one("RuleSelectionMethod")])[0]
    criterion = method.choice("criterion", ("firstHit", "weightedMax", "weightedSum"))
    rules = _flatten(rule_set, [], setting)
    names = [rule.get("id", str(position + 1)) for position, (rule, _) in enumerate(rules)]
    texts, confidences = (
        [rule.get("score") for rule, _ in rules],
        [rule.number("confidence", 1.0) for rule, _ in rules],
    )
    weights = [rule.number("weight", 1.0) for rule, _ in rules]
    ids = [setting.scope.words.code(name) for name in names]
    shares = [owner.all("ScoreDistribution") for owner in [*(rule for rule, _ in rules), rule_set]]
    if rule_set.get("defaultScore", None) is not None:
        rules.append((rule_set, constant("boolean", 1.0)))
        texts.append(rule_set.get("defaultScore"))
        confidences.append(rule_set.number("defaultConfidence", 1.0))
        ids.append(np.nan)
    order = list(range(len(rules)))
    if criterion == "weightedMax":
        order[: len(weights)] = np.argsort(np.negative(weights), kind="stable").tolist()
    first = first_true([rules[position][1] for position in order])
    if not setting.classify:
        if criterion == "weightedSum":
            raise method.unsupported("weightedSum in a regression")
        numbers = [rule.parse(text) for (rule, _), text in zip(rules, texts, strict=True)]
        return [Answer(target, None, lambda rows: Scores(pick(numbers, pick(order, rows.get(first)))))]

    labels = [target.label(text, rule) for (rule, _), text in zip(rules, texts, strict=True)]
    counted = [
        {
            target.label(item.get("value"), item): item.number("probability", item.number("recordCount"))
            for item in own
        }
        for own in shares[: len(rules)]
    ]
    classes = target.arrange([*labels, *(label for own in counted for label in own)])
    position = {label: index for index, label in enumerate(classes)}
    winners = [position[label] for label in labels]
    votes = np.zeros((len(rules), len(classes)))
    votes[np.arange(len(rules)), winners] = 1
    probability = votes.copy()
    for row, own in enumerate(counted):
        if (total := sum(own.values())) > 0:
            probability[row] = [own.get(label, 0.0) / total for label in classes]

    def compute(rows: Rows) -> Scores:
        hit = pick(order, rows.get(first))
        extras = {"confidence": pick(votes * np.c_[confidences], hit), "entityId": pick(ids, hit)[:, None]}
        scores = Scores(pick(winners, hit), pick(probability, hit), extras)
        if criterion == "weightedSum" and weights:
            # The class with the most weight wins. Its confidence is that weight over the number of rules that fired.
            totals, fired = np.zeros((rows.count, len(classes))), np.zeros(rows.count)
            for (_, condition), winner, weight in zip(rules, winners, weights, strict=False):
                totals[:, winner] += weight * rows.get(condition)
                fired += rows.get(condition)
            at = np.flatnonzero(totals.sum(axis=1) > 0)
            summed = Scores.likeliest(totals[at] / totals[at].sum(axis=1, keepdims=True))
            summed.extras["confidence"] = totals[at] / fired[at, None]
            scores.put(at, summed)
        return scores

    return [Answer(target, classes, compute)]
