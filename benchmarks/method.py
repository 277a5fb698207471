"""The report's account of how it was measured."""

from .comparison import CLOSE, SHORT_SECONDS, TOLERANCE

METHOD = f"""\
### Timing

- Times are wall time. Each run is a fresh process, timed after its imports, with all the cores and the same caps on
  time and memory. Peak memory is the whole process's, when the stage ended.
- One process reads a model, solves it with default options, and writes out the first `why`. The solve and the `why`
  share one cap. The solve ends with the answer at one state. The earlier release does the same.
- The clock starts at a loaded model, in the form that the solver reads. For flat and mdpsolver that is a copy of the
  model's decision trees as plain arrays or tuples, and making the copy counts as reading. Every look-up table, list
  of states and matrix that they make from it counts as solving. For Storm it is a parsed program.
- A run under {SHORT_SECONDS:g} s is repeated, and the fastest is shown: for us, that with the least solve + `why`.
  The solvers take turns. A peer is not repeated if it was stopped, or took over {CLOSE} times as long as the best
  peer.
- A peer is shown by its fastest method. A method is stopped once it is slower than one of the same peer that
  finished. A section says so if peers were also stopped at a multiple of our time. A method that runs out of memory
  or reaches its cap is *not run* on larger members of the same family, unless that cap was such a multiple and no
  peer finished.
- A ratio with > is a lower bound: the time at which the other ran out of time, or the earlier release out of memory,
  over ours. A mean with > has such a ratio in it.
- The first proof follows a solve in a process of its own, since it shares caches with `why`. A further proof is the
  mean over up to 20 sampled states.

### Peers

- **Flat** is `benchmarks/flat`, which shares no solving code with the package. *Search* lists the states in plain
  Python, and *sparse* lists them in numpy, a batch at a time. Both then iterate on a scipy matrix, on all the cores
  if it is large. Where nearly all states can be reached, *sparse over all states* skips the search. *Tensor*
  contracts the values of all states with the CPTs, and lists nothing. With a discount, each runs modified policy
  iteration.
- **SPUDD** is the textbook's structured value iteration over all states, written on factored-mse's public diagrams.
  So it has our kernel and variable order, and none of our engines. It is not the original program.
- **mdpsolver** takes only discounted models, as matrices. Its time includes listing the matrix as flat's *sparse*
  does, and handing it over as lists. Its own solve is shown too. Its methods are modified policy iteration (*mpi*)
  with standard updates, on all the cores and on one, and with Gauss-Seidel updates (*gs*).
- **Storm**'s methods are its sparse, hybrid and pure decision-diagram (dd) engines. The last two give Sylvan all the
  cores, and one that finishes is tried on one thread too. Storm's time is building plus checking a PRISM export,
  over the same states as ours: all, or those reachable from one. It is not run on the dense models.
- Discounted models go to Storm's sparse engine through `Cdiscount`. Its other engines lack that operator, and get a
  model that stops at each step with probability 1 - discount. Same-step parents are not exported: a PRISM update
  sees only the current state, so one command would have to list every joint outcome of the linked variables.
- Storm's hybrid and dd engines go wrong on negative rewards. So they get rewards raised by a constant, which is
  taken off the answer, and dd gets costs to minimise where that needs a smaller constant.

### Answers

- Each peer is asked for an absolute error of {TOLERANCE:g}. Flat and SPUDD stop by the span of the residual.
- Answers are *right* when they are within {TOLERANCE:g} (relative, or absolute below 1) of the known ones: every
  action's Q where those are known and given, or else the value. With no known answer they are *agreed* when two
  solvers give the same. A wrong run's time is never used. Two releases are the *same* within {2 * TOLERANCE:g} in
  every Q, or on a goal problem in the value."""
