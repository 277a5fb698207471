"""Small models that tests in several folders share."""

import pytest

import factored_mse as fm


def two_states(actions, reward=(0, 0), tail="discount 0.9"):
    written = " ".join(f"action {name} {body} endaction" for name, body in actions.items())
    return (
        f"(variables (x a b)) init (x (a (1)) (b (0))) {written} reward (x (a ({reward[0]})) (b ({reward[1]}))) {tail}"
    )


def still(*arities):
    model = fm.Builder(discount=0.5)
    for x, arity in enumerate(arities):
        model.variable(f"x{x}", range(arity))
    model.action("stay")
    return model.build()


TRIP = """(define (domain trip) (:predicates (home) (there) (lost))
  (:action dash :precondition (home)
    :effect (and (not (home)) (probabilistic 0.9 (there) 0.1 (lost)) (decrease (reward) 1)))
  (:action tour :precondition (home) :effect (and (not (home)) (there) (decrease (reward) 70))))
(define (problem p) (:domain trip) (:init (home)) (:goal (there)) {})"""
REWARD = "(:goal-reward {}) (:metric maximize (reward))"


@pytest.fixture
def trip(tmp_path):
    def load(metric, **options):
        (path := tmp_path / "trip.pddl").write_text(TRIP.format(metric))
        return fm.load(path, **options)

    return load
