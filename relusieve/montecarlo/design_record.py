"""What a checkpoint records of one design: its settings, its truth and its first samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from relusieve.montecarlo.checkpoint import DEFINITION, Checkpoint, DesignFacts, design_facts
from relusieve.montecarlo.design import AnyDesign, Design
from relusieve.montecarlo.experiment import Label
from relusieve.montecarlo.notes import unmatched_truth
from relusieve.montecarlo.parameters import difference, parameters, sample_sums
from relusieve.montecarlo.reading import read_tables

Facts = dict[str, Any]


@dataclass(frozen=True)
class DesignRecord:
    label: Label
    design: AnyDesign
    seed: int
    sizes: list[int]
    truth: dict[str, float]

    @property
    def names(self) -> DesignFacts:
        return design_facts(self.label)

    def owns(self, name: str) -> bool:
        """Whether a fact is this design's."""
        exact = (self.names.design, DEFINITION + self.names.design, self.names.truth)
        return name in exact or name.startswith(self.names.sample)

    def facts(self, stored: Facts) -> Facts:
        """With a first sample at one of the stored sizes too, so that there is one to compare."""
        sizes = sorted(self._sizes_in(stored))[:1] + self.sizes
        samples = {n: next(sample_sums(self.design, self.seed, n), None) for n in sizes}
        settings = parameters(self.design) if isinstance(self.design, Design) else "a function"
        if isinstance(settings, dict):
            del settings["truth"]
        return {
            self.names.design: settings,
            self.names.truth: self.truth,
            **{f"{self.names.sample}{n}": sums for n, sums in samples.items() if sums},
        }

    def changes(self, stored: Facts, now: Facts) -> Iterator[str]:
        """In its settings and its samples."""
        yield from differences(stored, {self.names.design: now[self.names.design]})
        for n in self._sizes_in(now):
            name = f"{self.names.sample}{n}"
            if stored.get(name) and difference(stored[name], now[name]):
                # A failure from outside may have made a later replication's sample the first.
                others = sample_sums(self.design, self.seed, n)
                if all(difference(stored[name], each) for each in others):
                    yield f"its {name} differs"

    def changed_truth(self, store: Checkpoint, stored: Facts) -> Iterator[str]:
        """One that named nothing may be corrected."""
        for change in differences(stored, {self.names.truth: self.truth}):
            results, _ = read_tables(
                store, [k for k in store.experiments() if k.design == self.label]
            )
            if not unmatched_truth(results, stored[self.names.truth]):
                yield change

    def adopted(self, stored: Facts) -> Facts:
        """The facts of a design that had no label, under this one's."""
        old, new = design_facts(None), self.names
        renamed = {old.design: new.design, old.truth: new.truth}
        renamed[DEFINITION + old.design] = DEFINITION + new.design
        for name in (name for name in stored if name.startswith(old.sample)):
            renamed[name] = new.sample + name.removeprefix(old.sample)
        return {renamed.get(name, name): fact for name, fact in stored.items()}

    def _sizes_in(self, facts: Facts) -> list[int]:
        prefix = self.names.sample
        return [int(name.removeprefix(prefix)) for name in facts if name.startswith(prefix)]


def differences(stored: Facts, now: Facts) -> Iterator[str]:
    """Of those that have no definition, which would say more."""
    for name in (name for name in now if name in stored and DEFINITION + name not in stored):
        if change := difference(stored[name], now[name]):
            yield f"its {name} differs{change}"
