import pytest

# So that a scenario that fails shows the values, as a test does.
pytest.register_assert_rewrite("tests.releases.scenarios")
