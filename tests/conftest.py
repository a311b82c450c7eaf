import pytest

pytest.register_assert_rewrite("planted")
pytest_plugins = ["machine", "conditions", "swapping"]
