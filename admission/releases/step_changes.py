"""Tell which steps of one release are the same in another, and which begin to enforce."""

from admission.engine.release import Release
from admission.engine.step import Step
from admission.rule import Companion, Mode, Program


def definitions(release: Release) -> dict[Step, str]:
    """All that each step's results depend on, but for its mode and its exceptions."""
    compiled = {one.identity: (digest.hex(), one.value) for digest, one in release.compiled.items()}
    companions = [(digest, one.policy) for digest, one in compiled.values() if isinstance(one, Companion)]

    def define(step: Step) -> str:
        if step.policy:
            source, program = compiled[step.policy]
        elif step.chain:
            specs = step.chain.spec.steps
            index = next(i for i in step.chain.plugins if step.name == (specs[i].name or specs[i].plugin))
            source, program = repr((specs[index].plugin, specs[index].config)), step.chain.plugins[index]
        else:
            source, program = "", step.program  # linking added it, so no document describes it
        assert isinstance(program, Program)
        scope = step.chain and (step.chain.name, step.chain.spec.scope.model_dump_json())
        if step.program.uses is None:
            linked = program.link and sorted(d for d, policy in companions if policy in (None, step.policy))
        else:
            linked = sorted(compiled[identity][0] for identity in step.program.uses)
        return repr((step.name, source, scope, step.failure_policy, linked))

    return {step: define(step) for step in release.steps}


def newly_enforcing(release: Release, before: Release) -> list[Step]:
    """The steps that enforce in some namespace where, as they are defined now, they did not before."""
    earlier = {definition: step for step, definition in definitions(before).items()}
    return [
        step for step, definition in definitions(release).items() if _gains(step, earlier.get(definition))
    ]


def enforces(step: Step) -> bool:
    return any(Mode.ENFORCE in step.modes(rule) for rule in step.program.rules)


def _gains(step: Step, earlier: Step | None) -> bool:
    if earlier is None:
        return enforces(step)
    new, old = step.strictness, earlier.strictness
    return any(
        (new.mode_in(namespace) or rule.mode) is Mode.ENFORCE
        and (old.mode_in(namespace) or rule.mode) is not Mode.ENFORCE
        for namespace in ("", *new.namespace_modes, *old.namespace_modes)
        for rule in step.program.rules
    )
