"""The speed targets, each judged from the times of one run."""

import math
import statistics
from dataclasses import asdict, dataclass

PEERS = {"torch", "torch.compile", "jax.jit", "numpy", "timm", "optax", "apex", "DeepSpeed"}


@dataclass
class Result:
    group: str
    name: str
    seconds: dict
    facts: dict

    @property
    def fastest_peer(self):
        return min(PEERS & self.seconds.keys(), key=self.seconds.get, default=None)

    def times(self, other):
        """How many times as fast as that contender opweld is."""
        return self.seconds[other] / self.seconds["opweld"]

    @property
    def speedup(self):
        return self.times(self.fastest_peer) if self.fastest_peer else None


@dataclass
class Verdict:
    subject: str
    measure: str
    value: float
    relation: str
    limit: float

    @property
    def met(self):
        return self.value >= self.limit if self.relation == ">=" else self.value <= self.limit

    def as_json(self):
        return {
            **asdict(self),
            "value": None if math.isnan(self.value) else self.value,
            "met": self.met,
        }


def lamb_targets(result, on_gpu):
    facts, seconds = result.facts, result.seconds
    if facts["dtype"] != "float32":
        return
    if facts["clips"]:
        added, read = (
            seconds[each] - seconds["unclipped"] for each in ("opweld", "unclipped and read")
        )
        reads = added / read if min(added, read) > 0 else math.nan  # lost in noise, so not met
        yield "time that clipping adds / one read of the gradients", reads, "<=", 1.1
        return
    limits = {"BERT-base": 1.0, "BERT-large": 1.0, "ResNet-50": 0.4, "Llama layers": 1.1}
    if limit := limits.get(facts["model"]) if on_gpu else 1.25:
        yield "time / fused AdamW's", 1 / result.times("AdamW"), "<=", limit
    if not on_gpu and result.speedup:
        yield "speed / fastest peer's", result.speedup, ">=", 6


def multilabel_target(result, on_gpu):
    _, classes, _ = result.facts["size"]
    return (10 if classes >= 4096 else 1) if on_gpu else (50 if classes >= 1000 else 4)


def targets_of(result, on_gpu):
    facts, seconds, group = result.facts, result.seconds, result.group
    if group == "lamb":
        yield from lamb_targets(result, on_gpu)
    if group in ("operators", "wide") and result.speedup:
        yield "speed / fastest peer's", result.speedup, ">=", 0.95
    if group == "operators" and "floor" in seconds:
        yield "speed / floor's", result.times("floor"), ">=", 0.9
    if group == "calls":
        allowed = seconds["addcmul"] + seconds["empty_like"] * (facts["outputs"] - 1)
        allowed += 1e-7 * max(facts["operands"] - 3, 0)
        yield "time / allowance", seconds["opweld"] / allowed, "<=", 1
    if group == "multilabel" and facts["backward"]:
        yield "speed / PyTorch's", result.times("torch"), ">=", multilabel_target(result, on_gpu)
    if group == "poisson" and (
        limit := {"f32": 1.3, "bf16": 2}.get(facts["dtype"]) if on_gpu else 6
    ):
        yield "speed / fastest peer's", result.speedup, ">=", limit
    if group == "graphs":
        yield "bytes of intermediates", facts["scratch"], "<=", facts["allowed"]
        if "torch.compile" in seconds:
            yield "speed / torch.compile's", result.times("torch.compile"), ">=", 1
        if "times_lamb" in facts and not on_gpu:
            yield (
                "time / opweld.torch.Lamb's",
                1 / result.times("opweld.torch.Lamb"),
                "<=",
                facts["times_lamb"],
            )
    if group == "compiling":
        yield "seconds for a new kernel", seconds["opweld"], "<=", 1
        yield "seconds for one from the cache", seconds["from the cache"], "<=", 0.05
    if group == "scaling":  # ten times, and a fifth more for the noise
        yield "time / the usual size's", 1 / result.times("usual size"), "<=", 12
        yield "peak memory / the usual size's", facts["opweld"] / facts["usual size"], "<=", 12
    if group == "planning" and not on_gpu:
        extra = (seconds["opweld"] - seconds["later run"]) / facts["nodes"] * 1e6
        yield "ms that the first run adds per 1,000 nodes", extra, "<=", 10


def judge(results, on_gpu):
    verdicts = [
        Verdict(f"{result.group}: {result.name}", *target)
        for result in results
        for target in targets_of(result, on_gpu)
    ]
    plain_lamb = [
        r for r in results if r.group == "lamb" and r.name.endswith("float32") and not on_gpu
    ]
    operators = [result for result in results if result.group == "operators"]
    for group, chosen, limit in [
        ("lamb", plain_lamb, 10),
        ("operators", operators, 2 if on_gpu else 3),
    ]:
        if speedups := [result.speedup for result in chosen if result.speedup]:
            subject = f"{group}: geometric mean of {len(speedups)} cases"
            verdicts.append(
                Verdict(
                    subject,
                    "speed / fastest peer's",
                    statistics.geometric_mean(speedups),
                    ">=",
                    limit,
                )
            )
    return verdicts
