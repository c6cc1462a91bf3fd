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
    """Keeps the default run short. Each call that it leaves out is run with `-m slow`."""
    tried = set()
    for item in items:
        call = item.callspec.params.get("call") if hasattr(item, "callspec") else None
        if not hasattr(call, "metric") or item.get_closest_marker("slow"):
            continue
        family, test = call.metric.family, item.originalname
        # Metrics of text are slow to plan. Each meets its twin, and `wer` all the rules.
        if family == "text":
            is_slow = call.name != "wer" and test != "test_each_group_equals_the_twin"
        else:
            is_slow = item.get_closest_marker("costly") and (test, family) in tried
            tried.add((test, family))
        if is_slow:
            item.add_marker(pytest.mark.slow)
