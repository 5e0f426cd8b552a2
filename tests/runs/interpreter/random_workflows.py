"""Random workflows that use every key of a step, in every combination."""

import itertools

from tests.support.steps import act, block, compute

# Dying after every write takes quadratic time.
_LARGEST = 60


class Maker:
    def __init__(self, random):
        self.random, self.numbers = random, itertools.count()

    def workflow(self):
        while _size(steps := self.steps(0, [])) > _LARGEST:
            pass
        known = [f"{{Steps.{step['name']}}}" for step in steps]
        failure = [self.action("told", ["{Run.error.step}", "{Run.error.index}", *known])]
        return {"steps": steps, "on_failure": failure, "output": "{Steps}"}

    def steps(self, depth, readable, side_by_side=False):
        steps = []
        for _ in range(self.random.randint(1, 3)):
            steps.append(step := self.step(depth, readable))
            if not side_by_side:
                readable = [*readable, *(f"{{Steps.{name}}}" for name in _exposed(step))]
        return steps

    def chance(self, share):
        return self.random.random() < share

    def condition(self, readable, percent):
        read = ", ".join(self.random.sample(readable, min(2, len(readable))))
        return f'bucket(to_json([{read}]), "{next(self.numbers)}") < {percent}'

    def step(self, depth, readable):
        name, keys = f"s{next(self.numbers)}", {}
        if self.chance(0.35):
            lists = [[], [1], ["a", "b", "c"], [1, 2, 3, 4], "{= null}", "{= 7}"]
            keys["for_each"] = self.random.choices(lists, [1, 2, 6, 4, 1, 0.5])[0]
            keys |= {"as": f"of_{name}"} if self.chance(0.5) else {}
            readable = [*readable, "{Loop.index}", f"{{{keys.get('as', 'Each')}}}"]
        if self.chance(0.25):
            keys["when"] = self.condition(readable, 70)
        if self.chance(0.2):
            readable = [*readable, "{Loop.index}", f"{{Steps.{name}}}"]
            keys["repeat"] = {"until": f"{{Loop.index}} > 3 or {self.condition(readable, 50)}", "max": 3}
            keys["repeat"] |= {"collect": ["{Loop.index}"], "every": "1m"} if self.chance(0.5) else {}
        if self.chance(0.3):
            keys["on_error"] = "continue"
        if self.chance(0.15):
            keys["fail_if"] = self.condition(["{Result}"], 20)
        is_block = depth < 3 and self.chance(0.4 - depth / 10)
        if (is_block or "for_each" in keys) and self.chance(0.5):
            keys["parallel"] = self.random.randint(2, 3)
        if is_block:
            side_by_side = "parallel" in keys and "for_each" not in keys
            return block(name, *self.steps(depth + 1, readable, side_by_side), **keys)
        return self.action(name, self.random.sample(readable, min(3, len(readable)))) | keys

    def action(self, name, read):
        digest = f"{{= sha256(to_json([{', '.join(read)}]))}}"
        if name != "told" and self.chance(0.3):
            return compute(name, {"digest": digest})
        return act("http", name, {"url": "https://example.com/", "json": digest})


def _exposed(step):
    yield step["name"]
    for inner in () if "for_each" in step else step.get("steps", ()):
        yield from _exposed(inner)


def _size(steps):
    def times(step):
        return (len(step["for_each"]) if isinstance(step.get("for_each"), list) else 1) * (
            3 if "repeat" in step else 1
        )

    return sum(times(step) * max(1, _size(step.get("steps", ()))) for step in steps)
