"""Whether a checkpoint is of this same study."""

import json
from collections.abc import Iterator
from itertools import chain

from relusieve.montecarlo.checkpoint import DEFINITION, METHOD, Checkpoint
from relusieve.montecarlo.definitions import Path, describe, edits, working_state
from relusieve.montecarlo.design import Design
from relusieve.montecarlo.design_record import DesignRecord, Facts, differences
from relusieve.montecarlo.experiment import Experiments, Key, Label, designs_of
from relusieve.montecarlo.methods import is_function, seeded
from relusieve.montecarlo.parameters import parameters
from relusieve.montecarlo.replay import Compute, changed_result, has_success
from relusieve.montecarlo.replication import run


class Identity:
    """The definitions of a study's parts, as they are before any of them has run.

    The seed, the statistics and each method are the same in every design of a checkpoint.
    """

    def __init__(
        self, experiments: Experiments, sizes: list[int], truths: dict[Label, dict[str, float]]
    ) -> None:
        self._experiments, self._sizes = experiments, sizes
        self._first = next(iter(experiments.values()))
        self._methods = {key.method: each.method for key, each in experiments.items()}
        self._designs = {
            label: DesignRecord(label, design, self._first.seed, sizes, truths[label])
            for label, design in designs_of(experiments).items()
        }
        self._definitions = self._describe()
        self._working_state: dict[str, set[Path]] = {name: set() for name in self._definitions}

    def reconcile(self, store: Checkpoint, compute: Compute) -> None:
        """Refuses a checkpoint whose results this study would not give, and records what is new."""
        if not any(has_success(store, key) for key in store.experiments()):
            facts = self._facts({}) | self._definition_facts()
            return store.begin(list(self._designs), facts, store.experiments())
        stored = self._labelled(store, store.facts())
        # What never once worked has nothing to lose, so a mended one may take its place.
        worked = [key for key in store.experiments() if has_success(store, key)]
        idle_methods = self._methods.keys() - {key.method for key in worked}
        idle_designs = self._designs.keys() - {key.design for key in worked}
        stored = {
            name: fact
            for name, fact in stored.items()
            if name.removeprefix(DEFINITION) not in {METHOD + each for each in idle_methods}
            and not any(self._designs[label].owns(name) for label in idle_designs)
        }
        facts = self._facts(stored)
        changes = chain(
            self._changed_facts(store, stored, facts),
            self._changed_results(store, stored, worked, compute),
        )
        self._refuse_edits(store, stored, next(changes, None))
        idle = [
            key
            for key in store.experiments()
            if key.method in idle_methods or key.design in idle_designs
        ]
        designs = list(dict.fromkeys([*store.designs, *self._designs]))
        return store.begin(designs, stored | facts | self._definition_facts(), idle)

    def note_working_state(self, store: Checkpoint) -> None:
        """Records what the run itself has changed, so that the next call takes it for no edit."""
        if self._find_working_state({}):
            store.begin(store.designs, store.facts() | self._definition_facts(), [])

    def _labelled(self, store: Checkpoint, stored: Facts) -> Facts:
        """A design that was stored alone takes the label that it now has among several."""
        if (None in store.designs) == (None in self._designs):
            return stored
        if None in self._designs:
            raise _refusal(store, f"its designs have the labels {store.designs}, and this has none")
        alike = []
        for label, record in self._designs.items():
            adopted = record.adopted(stored)
            if not any(record.changes(adopted, record.facts(adopted))):
                is_edited = any(self._edits(adopted, record.names.design))
                alike.append((is_edited, label, adopted))
        if not alike:
            raise _refusal(store, f"its design is none of {list(self._designs)}")
        _, label, adopted = min(alike, key=lambda each: each[0])
        store.designs = [label]
        return adopted

    def _refuse_edits(self, store: Checkpoint, stored: Facts, change: str | None) -> None:
        self._find_working_state(stored)
        if not change and any(self._edits(stored)):
            # An executor's workers change only their own copies of a counter or a cache.
            for experiment in self._experiments.values():
                run(experiment, self._sizes[0], [0], 1)
            self._find_working_state(stored)
        if reasons := [each for each in (next(self._edits(stored), None), change) if each]:
            raise _refusal(store, "; ".join(reasons))

    def _describe(self) -> Facts:
        parts: Facts = {}
        for record in self._designs.values():
            design: object = record.design
            if type(design) is Design:  # its truth is a fact of its own
                design = {name: value for name, value in vars(design).items() if name != "truth"}
            parts[record.names.design] = design
        parts["statistics"] = self._first.statistics
        for name, method in self._methods.items():
            parts[METHOD + name] = method if is_function(method) else seeded(method, 0)
        return {name: describe(part) for name, part in parts.items()}

    def _find_working_state(self, stored: Facts) -> bool:
        """Whether there is more of it than was known."""
        known = sum(map(len, self._working_state.values()))
        for name, now in self._describe().items():
            earlier = stored.get(DEFINITION + name, {}).get("working state", [])
            self._working_state[name] |= working_state(self._definitions[name], now)
            self._working_state[name] |= set(map(tuple, earlier))
        return sum(map(len, self._working_state.values())) > known

    def _definition_facts(self) -> Facts:
        return {
            DEFINITION + name: {"value": value, "working state": sorted(self._working_state[name])}
            for name, value in self._definitions.items()
        }

    def _shared_facts(self) -> Facts:
        return {
            "seed": self._first.seed,
            "statistics": "given" if self._first.statistics else "not given",
            **{METHOD + name: parameters(method) for name, method in self._methods.items()},
        }

    def _facts(self, stored: Facts) -> Facts:
        facts = self._shared_facts()
        for record in self._designs.values():
            facts |= record.facts(stored)
        return facts

    def _changed_facts(self, store: Checkpoint, stored: Facts, now: Facts) -> Iterator[str]:
        yield from differences(stored, self._shared_facts())
        for record in self._designs.values():
            yield from record.changed_truth(store, stored)
            yield from record.changes(stored, now)

    def _changed_results(
        self, store: Checkpoint, stored: Facts, worked: list[Key], compute: Compute
    ) -> Iterator[str]:
        """Each method, in the first design in which it worked."""
        keys = {key.method: key for key in reversed(worked) if key in self._experiments}
        for key in (keys[method] for method in self._methods if method in keys):
            parts = {"method": METHOD + key.method, "statistics": "statistics"}
            texts = {part: json.dumps(self._definitions[name]) for part, name in parts.items()}
            trainers = {part for part, text in texts.items() if '"relusieve' in text}
            thorough = DEFINITION + METHOD + key.method not in stored
            if change := changed_result(store, key, compute, thorough, trainers):
                yield f"{change}, so the method or the statistics have changed"

    def _edits(self, stored: Facts, only: str | None = None) -> Iterator[str]:
        for name, now in self._definitions.items():
            if (definition := stored.get(DEFINITION + name)) and only in (None, name):
                for edit in edits(definition["value"], now, self._working_state[name]):
                    yield f"its {name} differs{edit}"


def _refusal(store: Checkpoint, reason: str) -> ValueError:
    return ValueError(
        f"the checkpoint {store.path} is of another study: {reason}. Undo that, or use a new file."
    )
