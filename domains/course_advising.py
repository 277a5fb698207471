"""Advise a student on the courses to take in each term that is left.

The student has finished the first term, with a good grade in programming and a pass in maths. Each area is a chain
of courses that rests on these two. Good grades in a course's prerequisites make a good grade in it likelier, and each
degree requirement pays in every term from when it is met.

Our own model, after the published description in Khan, Poupart and Black, "Minimal Sufficient Explanations for
Factored Markov Decision Processes" (ICAPS 2009).
"""

from itertools import combinations

import factored_mse as fm

_CORE = {"programming": "good", "maths": "passed"}
_AREAS = {
    "systems": ["programming"],
    "theory": ["maths"],
    "learning": ["programming", "maths"],
    "databases": ["programming"],
    "graphics": ["programming", "maths"],
    "security": ["maths"],
}
_GRADES = {
    "untaken": "you have not taken {}",
    "failed": "you have failed {}",
    "passed": "you have a pass in {}",
    "good": "you have a good grade in {}",
}
_NEGATIONS = {"not untaken": "you have taken {}", "not good": "you have no good grade in {}"}


def build(*, areas: int = 3, levels: int = 4, per_term: int = 2, terms: int = 7) -> fm.MDP:
    """There are 2 + areas * levels courses with four grades each, and up to `per_term` are taken at once."""
    if not 1 <= areas <= len(_AREAS) or levels < 1 or per_term < 1:
        raise fm.InputError(f"areas must be from 1 to {len(_AREAS)}, and levels and per_term at least 1")
    chains = [[f"{area}{level + 1}" for level in range(levels)] for area in list(_AREAS)[:areas]]
    prerequisites: dict[str, list[str]] = {course: [] for course in _CORE}
    for chain, core in zip(chains, _AREAS.values(), strict=False):
        prerequisites |= {course: [chain[i - 1]] if i else core for i, course in enumerate(chain)}

    model = fm.Builder(horizon=terms)
    for course in prerequisites:
        model.variable(course, list(_GRADES), start=_CORE.get(course, "untaken"))

    # Lighter loads are declared first, so a course that would gain nothing is not advised.
    loads = {"+".join(load): load for size in range(1, per_term + 1) for load in combinations(prerequisites, size)}
    model.action("rest")
    for name in loads:
        model.action(name)
    for course, before in prerequisites.items():
        taking = [name for name, load in loads.items() if course in load]
        model.precondition(taking, " & ".join([f"~{_passed(course)}", *map(_passed, before)]))
        model.cpt(course, _grade, given=[course, *before], action=taking)

    middle = (levels - 1) // 2
    breadth = " & ".join(_passed(chain[middle]) for chain in chains)
    depth = " | ".join(_passed(chain[-1]) for chain in chains)
    honours = " | ".join(f"{chain[-1]} = good" for chain in chains)
    for name, reward, condition in (("breadth", 10, breadth), ("depth", 10, depth), ("honours", 4, honours)):
        model.reward(name, reward, when=condition)
        met, unmet = f"you meet the {name} requirement", f"you do not yet meet the {name} requirement"
        model.phrases({"scenarios": {condition: met, f"~({condition})": unmet}})
    model.phrases(
        {
            "actions": {"rest": "taking no course"} | {name: f"taking {' with '.join(loads[name])}" for name in loads},
            "values": {
                course: {grade: text.format(course) for grade, text in (_GRADES | _NEGATIONS).items()}
                for course in prerequisites
            },
            "units": {"step": ["term", "terms"], "value": "points"},
            "events": {"completing the degree": f"{breadth} & ({depth})", "gaining honours": honours},
            "topics": {"breadth of study": ["breadth"], "depth of study": ["depth"]},
        }
    )
    return model.build()


def _passed(course: str) -> str:
    return f"({course} = passed | {course} = good)"


def _grade(so_far: str, *prerequisites: str) -> dict[str, float]:
    """The grade in a course that is taken now. Having failed it once halves the chance of failing."""
    strength = prerequisites.count("good") / len(prerequisites) if prerequisites else 0.5
    failed = (0.25 - 0.2 * strength) / (2 if so_far == "failed" else 1)
    good = 0.2 + 0.5 * strength
    return {"failed": failed, "passed": 1 - failed - good, "good": good}
