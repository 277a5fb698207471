"""How many rules a summary needs, beside a decision tree with as many leaves (docs/policies.md).

python -m benchmarks.rule_counts --files SPUDD
"""

from pathlib import Path

import click
import numpy as np
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import factored_mse as fm
from factored_mse._solving.evaluation import evaluate
from factored_mse._solving.protocols import DecisionRule, DecisionRules
from factored_mse._values.state_list import StateList

_SHARE, _MOST_RULES = 0.01, 40
_FILES = {
    "cppo37c": "perseus/cppo37c_unstructured.txt.gz",
    "Elevators 1": "ippc/elevators_inst_mdp__1.spudd",
    "SysAdmin 1": "ippc/sysadmin_inst_mdp__1.spudd",
}


def tree_losses(solution: fm.Solution, sizes: list[int]) -> list[float]:
    """The tree is fitted to the advice in every reachable state: once evenly, and once weighted by the visits."""
    mdp, optimum = solution.mdp, solution._values
    listing = StateList(optimum.dynamics, optimum.reachable(optimum.dynamics.start), "a tree")
    advice = listing.at(optimum.home.policy_diagram(mdp.horizon)).astype(int)
    visits, features = (
        listing.at(solution.occupancy()._f),
        OneHotEncoder(sparse_output=False).fit_transform(listing.states),
    )
    allowed = np.column_stack([listing.at(where) > 0 for where in optimum.dynamics.allowed])

    def loss(leaves: int, weights: np.ndarray | None) -> float:
        """Where the tree's action is forbidden, it takes the allowed one with the most votes."""
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(features, advice, weights)
        votes, operator = np.zeros(allowed.shape), listing.operator
        votes[:, tree.classes_] = tree.predict_proba(features)
        rule = DecisionRule.certain(np.where(allowed, votes, -1).argmax(axis=1).astype(np.int32))
        policy = DecisionRules(operator, operator.blocks, operator.block, [rule], None)
        start = optimum.problem.start.values
        return solution.value() - evaluate(policy, 1e-6, mdp.horizon).at(start, mdp.horizon)[0]

    return [min(loss(leaves, None), loss(leaves, visits)) for leaves in sizes]


@click.command()
@click.option("--files", type=click.Path(path_type=Path), default="../shared/spudd", show_default=True)
@click.argument("names", nargs=-1)
@click.option("--every-length", is_flag=True, help="Also print both losses for each shorter list.")
def main(files: Path, every_length: bool, names: tuple[str, ...]) -> None:
    sources = {name: f"example:{name}" for name in ("handwashing", "course-advising")}
    sources |= {name: str(next(files.glob(f"{path}*"))) for name, path in _FILES.items()}
    click.echo("| model | gap | rules | their loss, of the gap | the tree's | lengths at which the tree loses less |")
    click.echo("| --- | --- | --- | --- | --- | --- |")
    for name, source in sources.items():
        if names and name not in names:
            continue
        solution = fm.solve(fm.load(source), fully_observed=True)
        gap = solution.summary(max_rules=1).loss
        rows = solution.summary(max_rules=_MOST_RULES, max_loss=_SHARE * gap).to_dict()["by_length"][1:]
        rows = rows[: next((i + 1 for i, row in enumerate(rows) if row["loss"] <= _SHARE * gap), len(rows))]
        trees = tree_losses(solution, [row["length"] for row in rows])
        behind = [str(row["length"]) for row, tree in zip(rows, trees, strict=True) if tree < row["loss"] - 1e-6]
        cells = name, f"{gap:.4g}", rows[-1]["length"], f"{rows[-1]['loss'] / gap:.2%}", f"{trees[-1] / gap:.2%}"
        click.echo(f"| {' | '.join(map(str, cells))} | {', '.join(behind) or 'none'} |")
        for row, tree in zip(rows, trees, strict=True) if every_length else ():
            click.echo(f"    {row['length']}: {row['loss'] / gap:.2%} against {tree / gap:.2%}")


if __name__ == "__main__":
    main()
