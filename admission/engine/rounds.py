"""Mutators that ask to be repeated: each unbroken row of them runs in rounds, until one changes nothing."""

from admission.engine.decision import Result
from admission.engine.run import Run, Take
from admission.rule import Mode, errored
from admission.values import same


def joining_round(inner: Take) -> Take:
    """A rule that does not match joins too: another's change may make it match."""

    def take(run: Run) -> Result | None:
        run.round.append((inner, run.review))
        return inner(run)

    return take


def settle(run: Run) -> None:
    """Call it once the row has had its first round."""
    takes, before = [take for take, _ in run.round], run.round[0][1]
    run.round.clear()
    if run.review is before:
        return
    changes: list[Result] = []
    for _ in range(len(takes) + 1):
        if run.decision.denials or not (changes := _next_round(run, takes)):
            return
    names = ", ".join(dict.fromkeys(result.title for result in changes))
    cause = f"the mutators never settle, as {names} changed the object in every round"
    last = changes[-1]
    run.decision.results.append(result := Result(last.step, last.rule, last.mode, errored(cause)))
    run.act_on(result)


def _next_round(run: Run, takes: list[Take]) -> list[Result]:
    """The results that changed the object. What only repeats an earlier round stays out of the record."""
    decision, before, last_change = run.decision, run.review, run.last_change
    known = {(result.step, result.rule) for result in decision.results}
    counts = len(decision.results), len(decision.notable)
    results = [result for take in takes if (result := take(run))]
    changes = [result for result in results if result.patch and result.mode is Mode.ENFORCE]
    first = [result for result in results if (result.step, result.rule) not in known]
    if same(before.object, run.review.object):
        # Two mutators that set one field undo each other in every round, and the later one wins.
        first, changes = [result for result in first if result not in changes], []
        run.look_at(before)
        run.last_change = last_change
    kept = {id(result) for result in (*changes, *first, *decision.denials)}
    for listed, count in zip((decision.results, decision.notable), counts, strict=True):
        listed[count:] = [result for result in listed[count:] if id(result) in kept]
    return changes
