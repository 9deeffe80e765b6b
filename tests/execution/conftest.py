import pytest

from offloom.execution.cluster.local import local_cluster


@pytest.fixture(scope="session")
def cluster():
    """Real workers, shared since each takes a second to start."""
    with local_cluster(["rover", "edge", "cloud"]) as client:
        yield client
