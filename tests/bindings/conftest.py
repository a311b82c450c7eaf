import pytest

from serving import Server


@pytest.fixture(scope="module", params=["local", "remote"])
def device(request):
    if request.param == "local":
        yield "soft"
        return
    with Server() as server:
        yield server.unix
