"""The log in one process, and releases made of plain functions."""

from admission.cluster.no_cluster import NoCluster
from admission.engine.chain import Strictness
from admission.engine.decide import decide
from admission.engine.decision import new_decision_id
from admission.engine.release import Release
from admission.engine.step import Step
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.rule import PASS, Outcome, Program, Rule, Status, Violation, failed
from admission.spool.writer import SpoolWriter
from admission.targets import EVERYTHING
from admission.values import with_value
from portal.clusters.models import only_cluster
from portal.config import config
from portal.log import storing
from portal.log.ids import to_milliseconds
from portal.log.models import Decision, LateHour
from portal.log.search import SearchForm
from portal.log.shipping import Shipper
from portal.log_display import export
from tests.support.engine import pod


def step(name, evaluate, phase=Phase.VALIDATE, targets=(EVERYTHING,), **fields):
    rule = Rule("rule", phase, targets, evaluate, **({"message": "{{ unexpanded }}"} | fields))
    return Step(name, Program((rule,)), Strictness())


def release(*steps, number=1):
    return Release(number, steps)


def changed(review, path, value):
    return Outcome(Status.PASS, object=with_value(review.object, path, value))


def refuse_bad(review, door):
    return failed(Violation("it is bad", "metadata.name", "rename it")) if "bad" in review.name else PASS


NO_BAD = release(step("no-bad", refuse_bad))


class Log:
    def __init__(self, folder):
        self.folder = folder
        self.now = 0.0
        self.queue = []
        self.clock_is_behind = False
        self.writer = SpoolWriter(folder, config.log)
        self.shipper = Shipper(folder, lambda: self.now)

    def add(self, manifest=None, rules=NO_BAD, phase=Phase.VALIDATE, cluster=None, at=None, **request):
        review = manifest_review(manifest or pod(), phase, **request)
        return self.add_review(review, rules, cluster, at)

    def add_review(self, review, rules=NO_BAD, cluster=None, at=None):
        decision = decide(rules, review, cluster or NoCluster())
        if at:
            decision.id = f"{to_milliseconds(at):012x}{new_decision_id()[12:]}"
        self.writer.append(decision, rules)
        return decision

    def work(self):
        """What a worker does with the queue."""
        while self.queue:
            storing.store(self.queue.pop(0), cluster=only_cluster())
        if not self.clock_is_behind:  # `at` stands for a time at which the decision was also stored
            LateHour.objects.all().delete()

    def flush(self):
        self.writer.upkeep()
        self.shipper.step()
        while self.queue:
            self.work()
            self.shipper.step()

    def rows(self, **filters):
        self.flush()
        form = SearchForm(filters)
        assert form.is_valid(), form.errors
        return list(export.rows(form.search(Decision.objects.all(), cluster=only_cluster()), full=True))

    def row(self, decision):
        (row,) = self.rows(id=decision.id)
        return row

    def segments(self, suffix=""):
        return sorted(p for p in self.folder.glob(f"*{suffix}") if p.suffix in (".allowed", ".denied"))
