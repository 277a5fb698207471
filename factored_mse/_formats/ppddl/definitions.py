"""Finding the problem and its domain in the files, and reading their sections."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from ..._errors import InputError, ParseError, quoted, suggestion, warn
from .brackets import Form
from .formulas import GOAL_ACHIEVED, REWARD, TOTAL_COST, TOTAL_TIME, Declarations
from .functions import Functions, constant
from .syntax import (
    NOTHING,
    Each,
    Effect,
    Increase,
    Junction,
    Metric,
    PlanningTask,
    Schema,
    Undefined,
    When,
    inner,
    leaves,
)

_SECTIONS = {
    "domain": (":requirements", ":types", ":constants", ":predicates", ":functions", ":derived", ":action"),
    "problem": (":domain", ":requirements", ":objects", ":init", ":goal", ":goal-reward", ":metric"),
}
_PARTS = (":parameters", ":precondition", ":effect")
_DIRECTIONS = {"maximize": 1, "maximise": 1, "minimize": -1, "minimise": -1}
_SIGNS = {REWARD: (1, -1), TOTAL_COST: (1, -1), GOAL_ACHIEVED: (1,), TOTAL_TIME: (-1,)}


class _Definition:
    def __init__(self, form: Form) -> None:
        if form.head != "define" or len(form.items) < 2 or form.items[1].head not in _SECTIONS:
            raise form.instead_of("(define (domain NAME) ...) or (define (problem NAME) ...)")
        self.form, self.kind = form, form.items[1].head
        self.name = form.items[1].arguments("NAME")[0].spelt()
        for section in form.items[2:]:
            if not section.head.startswith(":"):
                raise section.instead_of(f"a section of the {self.kind}")
            if section.head not in (known := _SECTIONS[self.kind]):
                raise section.error(
                    f"a {self.kind} cannot have {quoted(section.head)}{suggestion(section.head, known)}"
                )

    def sections(self, keyword: str) -> list[Form]:
        return [section for section in self.form.items[2:] if section.head == keyword]

    def section(self, keyword: str) -> Form | None:
        for again in (found := self.sections(keyword))[1:]:
            raise again.error(f"the {self.kind} has {keyword} twice")
        return found[0] if found else None

    def contents(self, keyword: str) -> list[Form]:
        return section.items[1:] if (section := self.section(keyword)) else []


def task_of(files: Sequence[Form]) -> PlanningTask:
    """The problem is that of the last file which has any, so an instance replaces one that came with the domain."""
    place = " with ".join(file.path for file in files)
    domain, problem = _chosen(files, place)
    words = Declarations(
        types=domain.contents(":types"),
        objects=(domain.contents(":constants"), problem.contents(":objects")),
        predicates=domain.contents(":predicates"),
        derived=domain.sections(":derived"),
        functions=domain.contents(":functions"),
    )
    schemas = tuple(_schema(form, words) for form in domain.sections(":action"))
    updated = frozenset(leaf.fluent for each in schemas for leaf in leaves(each.effect) if isinstance(leaf, Increase))
    init = [part for form in problem.contents(":init") for part in _conjuncts(form)]
    assignments = [form for form in init if form.head == "="]
    functions = Functions(assignments, words.objects, updated)
    for form in assignments:
        _, target, number = form.items
        if (name := target.word or target.head) in updated & {REWARD, TOTAL_COST} and constant(number):
            warn(f"{form.place}: values count from the state asked about, so they leave out this initial ({name})")
    goal, goal_reward, metric = map(problem.section, (":goal", ":goal-reward", ":metric"))
    return PlanningTask(
        place=place,
        predicates=tuple(words.arities),
        objects=words.objects,
        schemas=schemas,
        init=Each({}, tuple(_initial(form, words) for form in init if form.head != "=")),
        goal=words.condition(goal.arguments("CONDITION")[0], ()) if goal else None,
        goal_reward=_goal_reward(goal_reward, words, functions) if goal_reward else None,
        metric=_metric(metric) if metric else None,
        updated=updated,
        value=functions.value,
    )


def _chosen(files: Sequence[Form], place: str) -> tuple[_Definition, _Definition]:
    domains, problems = list[_Definition](), list[_Definition]()
    for file in files:
        if not (found := [_Definition(form) for form in file.items if form.head != "in-package"]):
            raise ParseError(f"{file.path}: the file is empty")
        domains += (each for each in found if each.kind == "domain")
        problems = [each for each in found if each.kind == "problem"] or problems
    if not problems:
        raise InputError(f"{place}: there is a domain but no problem; give the problem's file as the instance")
    if problems[1:]:
        both = f"{quoted(problems[1].name)} is a second problem, after {quoted(problems[0].name)}"
        raise problems[1].form.error(f"{both}; put the one to solve in a file of its own, and give it as the instance")
    if not domains:
        raise InputError(
            f"{place}: there is a problem but no domain; give the domain, with the problem as its instance"
        )
    if section := problems[0].section(":domain"):
        wanted, given = section.arguments("NAME")[0].spelt(), " or ".join(quoted(each.name) for each in domains)
        if not (domains := [each for each in domains if each.name == wanted]):
            raise section.error(f"the problem is of the domain {quoted(wanted)}, but the domain given is {given}")
    for other in domains[1:]:
        if other.form.spelt() != domains[0].form.spelt():
            raise other.form.error(f"the problem could be of this domain, or of the one at {domains[0].form.place}")
    return domains[0], problems[0]


def _schema(form: Form, words: Declarations) -> Schema:
    if len(form.items) < 2 or not (name := form.items[1].word) or name[0] in "?:":
        raise form.instead_of("(:action NAME ...)")
    parts: dict[str, Form] = {}
    rest = iter(form.items[2:])
    for keyword in rest:
        if keyword.word not in _PARTS or keyword.word in parts:
            raise keyword.instead_of(" or ".join(part for part in _PARTS if part not in parts) or "a closing bracket")
        if (part := next(rest, None)) is None:
            raise keyword.error(f"nothing follows {keyword.word}")
        parts[keyword.word] = part
    parameters = words.ranges(parts[":parameters"]) if ":parameters" in parts else {}
    written = tuple(_conjuncts(parts[":precondition"])) if ":precondition" in parts else ()
    precondition = Junction(True, {}, tuple(words.condition(each, parameters) for each in written))
    effect = words.effect(parts[":effect"], parameters) if ":effect" in parts else NOTHING
    return Schema(name, parameters, precondition, written, effect)


def _conjuncts(form: Form) -> Iterator[Form]:
    if form.head == "and":
        for item in form.items[1:]:
            yield from _conjuncts(item)
    else:
        yield form


def _initial(form: Form, words: Declarations) -> Effect:
    if not _is_facts(effect := words.effect(form, ())):
        raise form.instead_of("atoms, alone or under 'and' and 'probabilistic'")
    return effect


def _is_facts(effect: Effect) -> bool:
    quantified = isinstance(effect, Each) and effect.variables
    return not (quantified or isinstance(effect, When | Increase)) and all(map(_is_facts, inner(effect)))


def _goal_reward(form: Form, words: Declarations, functions: Functions) -> Fraction:
    if isinstance(value := functions.value(words.amount(form.arguments("NUMBER")[0], ()), {}), Undefined):
        raise value.form.error(f"the :goal-reward needs {value.description}")
    return value


def _metric(form: Form) -> Metric:
    direction, measure = form.arguments("maximize|minimize", "FLUENT")
    if direction.word not in _DIRECTIONS:
        raise direction.instead_of("maximize or minimize")
    if (name := measure.word or measure.head) not in _SIGNS or measure.items[1:]:
        known = f"({REWARD}), ({TOTAL_COST}), ({GOAL_ACHIEVED}) or ({TOTAL_TIME})"
        raise measure.error(f"the metric {quoted(measure.spelt())} is not supported: use {known}")
    if (sign := _DIRECTIONS[direction.word]) not in _SIGNS[name]:
        opposite = "minimize" if sign > 0 else "maximize"
        raise direction.error(f"to {direction.word} ({name}) is not supported: write (:metric {opposite} ({name}))")
    return Metric(name, sign)
