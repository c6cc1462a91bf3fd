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
    """Metrics of text are slow to plan. By default each meets its twin, and `wer` all the rules."""
    for item in items:
        call = item.callspec.params.get("call") if hasattr(item, "callspec") else None
        is_text = hasattr(call, "metric") and call.metric.family == "text"
        if (
            is_text
            and call.name != "wer"
            and item.originalname != "test_each_group_equals_the_twin"
        ):
            item.add_marker(pytest.mark.slow)
