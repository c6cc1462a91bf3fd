from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded",
    phases=[Phase.generate],
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps the default run short. Each case that it leaves out is run with `-m slow`."""
    seen = Counter()
    for item in items:
        if item.get_closest_marker("slow"):
            continue
        call = item.callspec.params.get("call") if hasattr(item, "callspec") else None
        family = call.metric.family if hasattr(call, "metric") else None
        test = item.path, item.originalname, family
        earlier, seen[test] = seen[test], seen[test] + 1
        # Metrics of text are slow to plan. Each meets its twin, and `wer` all the rules.
        if family == "text":
            is_slow = call.name != "wer" and item.originalname != "test_each_group_equals_the_twin"
        else:
            is_slow = item.get_closest_marker("costly") and (earlier if family else earlier % 4)
        if is_slow:
            item.add_marker(pytest.mark.slow)
