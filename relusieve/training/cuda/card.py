"""A card: it compiles and checks each program once, and runs jobs side by side on streams."""

from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from queue import Empty, LifoQueue
from threading import Lock
from typing import Any

from relusieve import _kernels
from relusieve.training import memory, threads
from relusieve.training.agreement import check_agreement
from relusieve.training.cuda import programs, waves
from relusieve.training.job import Device, Job, Pace

_SIDE_BY_SIDE = 8  # jobs of one call; by default the driver has as many queues to a card
_WAVE_PER_MULTIPROCESSOR = 64  # networks: enough to fill the card several times over
_SPARE_FLOATS = 2**26  # for more copies of one network, which share out its rows
_LARGE_SHARE = 1 / 32  # of the card's memory. Jobs that need more take turns.
# About 50 ms. A launch is sized by its work, because a clock would count other streams' too.
_LAUNCH_CYCLES = 100_000_000
_SLOWEST_LAUNCH = 0.5  # seconds. The clock does shorten those that follow a slower one.


class CardFailureError(RuntimeError):
    """A program would not compile, or failed its trial run."""


@dataclass
class _Trial:
    """One program's, which is run once however many threads want it."""

    turn: Lock = field(default_factory=Lock)
    kernel: Any = None
    failure: str | None = None


class Cuda:
    """CuPy's current device. `reference` is what its programs must agree with."""

    name = "cuda"

    def __init__(self, cupy: Any, reference: Device) -> None:
        self._cupy, self._reference = cupy, reference
        self.card = cupy.cuda.Device()
        attributes = self.card.attributes
        self._shared_limit: int = attributes["MaxSharedMemoryPerBlockOptin"]
        self._multiprocessors: int = attributes["MultiProcessorCount"]
        self.limits = _kernels.CudaLimits(
            self._shared_limit, tensor_cores=int(self.card.compute_capability) >= 80
        )
        self.capacity = 2 * self._multiprocessors
        self._large = _LARGE_SHARE * self.card.mem_info[1]
        self._turn = Lock()
        self._trials: dict[Hashable, _Trial] = {}
        # They are used again, because CuPy's pool keeps freed memory apart for each stream.
        self._streams: LifoQueue[Any] = LifoQueue()

    @property
    def failures(self) -> list[str]:
        """Of the programs that have been tried."""
        return [trial.failure for trial in list(self._trials.values()) if trial.failure]

    def describe(self) -> str:
        name = self._cupy.cuda.runtime.getDeviceProperties(self.card.id)["name"].decode()
        return (
            f"{name}, {self._multiprocessors} multiprocessors, "
            f"{self._shared_limit // 1024} KiB of shared memory a block"
        )

    def run(self, jobs: Sequence[Job], tick: Callable[[], object]) -> None:
        """A `CardFailureError` comes before any job has begun."""
        plans = [_kernels.plan_cuda(job.shape, self.limits) for job in jobs]
        kernels: dict[int, Any] = {}

        def prepare(index: int) -> Generator[None]:
            self.card.use()
            kernels[index] = self._trusted(plans[index], jobs[index])
            yield

        threads.run([prepare(index) for index in range(len(jobs))], _SIDE_BY_SIDE, tick)
        tasks = [
            self._task(kernels[i], plans[i], job, _LAUNCH_CYCLES) for i, job in enumerate(jobs)
        ]
        threads.run(tasks, _SIDE_BY_SIDE, tick)

    def _trusted(self, plan: _kernels.CudaPlan, job: Job) -> Any:
        program = programs.program(plan, job)
        # One that evaluates serves many shapes, and is tried on each.
        use = (job.shape.inputs, *job.shape.widths, job.shape.outputs, job.settings["activation"])
        trial = self._trials.setdefault((program, use, job.settings.get("gradient")), _Trial())
        with trial.turn:
            if trial.kernel is None and trial.failure is None:
                try:
                    trial.kernel = self._tried(program, plan, job)
                except Exception as error:  # a broken installation or driver can raise anything
                    if memory.is_shortage(error):
                        raise
                    trial.failure = f"the card fails a trial run ({brief(error)})"
        if trial.failure:
            raise CardFailureError(trial.failure)
        return trial.kernel

    def _tried(self, program: programs.Program, plan: _kernels.CudaPlan, job: Job) -> Any:
        kernel = self._cupy.RawKernel(program.source, program.kernel, programs.OPTIONS)
        kernel.max_dynamic_shared_size_bytes = self._shared_limit

        def on_card(trial: Job) -> None:
            # With no time for more than a slice, each launch but the first resumes.
            threads.run([self._task(kernel, plan, trial, cycles=0)], 1)

        check_agreement(job, on_card, lambda trial: self._reference.run([trial], lambda: None))
        return kernel

    def _task(self, kernel: Any, plan: _kernels.CudaPlan, job: Job, cycles: int) -> Generator[None]:
        self.card.use()
        common, each = waves.bytes_needed(job, plan)
        is_large = common + each * job.networks > self._large
        launches = self._train if job.trains else self._evaluate
        most = _WAVE_PER_MULTIPROCESSOR * self._multiprocessors
        with self._turn if is_large else nullcontext(), self._own_stream():
            for wave in waves.waves(self._cupy, job, plan, most):
                rounds = -(-wave.size // (plan.blocks * self._multiprocessors))
                slices = _slices_in(cycles // rounds, plan, job)
                yield from launches(kernel, plan, job, wave, slices)

    def _train(
        self, kernel: Any, plan: _kernels.CudaPlan, job: Job, wave: waves.Wave, slices: int
    ) -> Iterator[None]:
        progress, pace = 0.0, Pace(slices, _SLOWEST_LAUNCH, most=slices)
        while progress < 1:
            with pace.call() as budget:
                wave.launch(kernel, wave.size, budget)
            progress = wave.download("progress").min()
            yield

    def _evaluate(
        self, kernel: Any, plan: _kernels.CudaPlan, job: Job, wave: waves.Wave, slices: int
    ) -> Iterator[None]:
        n, step = job.settings["most_rows"], plan.blueprint.slice
        # Few networks share their rows out between blocks, to fill the card.
        pieces = min(plan.blocks * self._multiprocessors // wave.size, -(-n // step))
        pieces = max(1, min(pieces, _SPARE_FLOATS // (wave.size * plan.blueprint.floats)))
        rows = step * min(slices, -(-n // (step * pieces)))
        for first in range(0, n, rows * pieces):
            wave.launch(kernel, wave.size * pieces, first, pieces, rows)
            yield

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        try:
            stream = self._streams.get_nowait()
        except Empty:
            stream = self._cupy.cuda.Stream(non_blocking=True)
        try:
            with stream:
                yield
        finally:
            self._streams.put(stream)


def _slices_in(cycles: int, plan: _kernels.CudaPlan, job: Job) -> int:
    return max(1, cycles // _cycles_of_a_slice(plan, job))


def _cycles_of_a_slice(plan: _kernels.CudaPlan, job: Job) -> int:
    """An estimate, with every unit awake."""
    products = job.cost(plan.blueprint.slice) // 16
    barriers = 1000 * (len(job.shape.widths) + 2)
    if not job.trains:
        passes = 1 + job.shape.outputs * job.settings["gradient"]
        return int(passes * (products + barriers) // 2)
    moments = 0 if plan.blueprint.floats * 4 == plan.shared_bytes else 2 * job.n_parameters
    projections = 0 if job.settings["bound_p"] == 0 else barriers + job.n_parameters
    return products + barriers + moments + projections


def brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
