"""Seeded mutation fuzzing of everything that we parse. Any input may be refused, but only with our own errors.

For a long run, build the kernel with the sanitizers (docs/contributing.md), then:
python tests/fuzzing.py TARGET SECONDS
"""

import copy
import json
import random
import re
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from random_models import RandomModel

import factored_mse as fm

FORD = (Path(__file__).parent.parent / "domains" / "ford.spudd").read_text()
DIALECTS = [
    FORD,
    "variables (a b) action go a (b (0.9) (0.2)) b (a' (1) (0)) endaction reward (a (3) (1)) discount 0.5 horizon 3",
    "(variables (x 0 1) (y p)) (observations (o u v)) unnormalised belief x (1 3) endbelief "
    "dd w [# x' [+ (x1) (2)]] enddd obsdd z (observe 1) enddd "
    'action "a b" 0.5 x (w) y (SAMEy) observe o (ou) endobserve endaction discount (0.9)',
]
WORDS = [
    *"()[]+*#'\"/,~&|=\0\r\n\u00e9\ufeff\u2028",
    "!=",
    "//",
    "nan",
    "1e308",
    "-1",
    "0",
    "1",
    "1e-320",
    "1e999",
    "{}",
    "%s",
]
WORDS += ["dd", "enddd", "action", "endaction", "cost", "init", "horizon", "discount", "observe", "tolerance"]
ODD_VALUES = [None, -1, 0, 1, 2, 10**30, 0.5, 1e308, float("nan"), "", "x", "\ud800", [], {}, [[]], [0, 0], True]
LIMITS = {"max_memory": "200MB", "time_limit": 2}


def mutated(rng, text):
    tokens = re.findall(r"[\w.'-]+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        i, j = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        alike = [
            t
            for t in tokens
            if t[:1].isalpha() == tokens[i][:1].isalpha() and t[:1].isdigit() == tokens[i][:1].isdigit()
        ]
        options = ([], [rng.choice(WORDS)], [rng.choice(alike)], [rng.choice(alike)], tokens[j : j + rng.randrange(30)])
        tokens[i : i + rng.choice([0, 1, 1, 1, 9])] = rng.choice(options)
        tokens = tokens or [""]
    return "".join(tokens)


def use(solution):
    state = solution.sample_states(1)[0]
    json.dumps(solution.explain(state, bound="tight").to_dict(), allow_nan=False)
    solution.occupancy(state)


def spudd(rng, path):
    text = mutated(rng, rng.choice(DIALECTS) if rng.random() < 0.7 else RandomModel(rng.randrange(50)).text)
    data = text.encode()
    path.write_bytes(data if rng.random() < 0.9 else data[: rng.randrange(len(data) + 1)])
    use(fm.solve(fm.load(path, **LIMITS), **LIMITS))


def condition(rng, path, mdp=fm.load("example:ford")):  # noqa: B008
    text = mutated(rng, '~(place = home | boots != "wet") & place != river | (boots = dry)')
    mdp.list_states(mdp.states_where(text))


def mutated_json(rng, value):
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        value, key = copy.copy(value), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = mutated_json(rng, value[key])
        return value
    return rng.choice(ODD_VALUES)


def saved(rng, path):
    """Most damage would fail the checksum, so most cases change the contents and write a sound archive."""
    path.write_text(FORD if rng.random() < 0.5 else RandomModel(rng.randrange(50)).text)
    fm.solve(fm.load(path)).save(path)
    if rng.random() < 0.3:
        data = bytearray(path.read_bytes())
        for _ in range(rng.choice([1, 2, 8])):
            data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
    else:
        with np.load(path) as archive:
            arrays = dict(archive)
        name = rng.choice([*arrays, *["header"] * 6])
        array = arrays[name].copy()
        if name == "header":
            array = np.frombuffer(json.dumps(mutated_json(rng, json.loads(array.tobytes()))).encode(), np.uint8)
        elif array.size and rng.random() < 0.7:
            odd = [-1, 0, 1, 2, 3, 7, -5, 2**30, -(2**31)] + [np.nan, 1e300, 0.5] * (array.dtype.kind == "f")
            array.flat[rng.randrange(array.size)] = rng.choice(odd)
        else:
            array = rng.choice(
                [array.ravel()[1:], array[None], array.astype(np.float32), np.array("x"), np.tile(array, 2)]
            )
        with open(path, "wb") as file:
            np.savez(file, **arrays | {name: array})
    use(fm.load_solution(path, **LIMITS))


TARGETS = {"spudd": spudd, "condition": condition, "saved": saved}


def outcome(target, seed, path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", fm.ModelWarning)
        try:
            TARGETS[target](random.Random(seed), path)
        except fm.Error as error:
            assert len(str(error).splitlines()) == 1, f"seed {seed}: {error!r}"
            return "refused"
    return "accepted"


if __name__ == "__main__":
    outcomes, faults, seed = Counter(), set(), int(sys.argv[3]) if sys.argv[3:] else 0
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < float(sys.argv[2]):
            try:
                outcomes[outcome(sys.argv[1], seed := seed + 1, Path(folder) / "case")] += 1
            except Exception as error:
                outcomes["faults"] += 1
                if (kind := (type(error), re.sub(r"\d+", "", str(error))[:40])) not in faults:
                    faults.add(kind)
                    print(f"seed {seed}: {error!r}"[:300], flush=True)
    print(dict(outcomes))
    sys.exit(bool(faults))
