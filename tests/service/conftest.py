import json
import shutil
import socket
from contextlib import ExitStack
from http.client import HTTPResponse
from pathlib import Path

import pytest
from onnx import TensorProto, helper

import offloom
from benchmarks.service_load import request
from benchmarks.service_process import serving, wait_for
from offloom.core.learned import shipped_folder
from offloom.core.policy import write_policy

EXAMPLES = Path(__file__).parents[2] / "examples"


def rigged_model():
    """A workflow actor that scores every forbidden node far above every allowed one."""
    shape = (1, "agents", "nodes")
    graph = helper.make_graph(
        [helper.make_node("Where", ["mask", "low", "high"], ["logits"])],
        "rigged",
        [
            helper.make_tensor_value_info("observation", TensorProto.FLOAT, (*shape, "features")),
            helper.make_tensor_value_info("mask", TensorProto.BOOL, shape),
        ],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, shape)],
        [
            helper.make_tensor("low", TensorProto.FLOAT, (), [0]),
            helper.make_tensor("high", TensorProto.FLOAT, (), [1e9]),
        ],
    )
    versions = {"ir_version": 10, "opset_imports": [helper.make_opsetid("", 18)]}
    return helper.make_model(graph, **versions).SerializeToString()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """The server's working folder, with things that it offers and things that it must not."""
    folder = tmp_path_factory.mktemp("home")
    for name in ("offered", "private", "mo"):
        shutil.copytree(shipped_folder("dispatch", "sage"), folder / name)
    write_policy(folder / "run7", rigged_model(), "workflow", "mappo", {})
    (folder / "mine.py").write_text("def decide(instance, rng):\n    return {'assignments': []}\n")
    shutil.copy(EXAMPLES / "ris/two_users.json", folder / "site.json")
    shutil.copy(EXAMPLES / "ris/two_users_plan.json", folder / "plan.json")
    return folder


@pytest.fixture(scope="session")
def shared_server(home):
    limits = ("--time-cap-s", 3, "--max-body-mib", 1, "--max-memory-mib", 128)
    runs = ("--run", "offered", "--run", "rigged=run7")
    with serving("--workers", 2, "--queue", 2, *limits, *runs, cwd=home) as server:
        server.until_ready()
        yield server


@pytest.fixture
def server(shared_server):
    """With a cap of 3 s, 2 workers and a queue of 2. Each test must leave it holding nothing."""
    yield shared_server
    gauges = ("offloom_busy_workers", "offloom_queued_requests", "offloom_held_body_bytes")
    wait_for(lambda: not any(map(shared_server.metric, gauges)))


@pytest.fixture
def dispatch():
    return json.loads((EXAMPLES / "dispatch/round.json").read_text())


@pytest.fixture
def workflow():
    return json.loads((EXAMPLES / "workflow/robot.json").read_text())


@pytest.fixture
def cameras():
    return json.loads((EXAMPLES / "workflow/cameras.json").read_text())


@pytest.fixture
def connect():
    """Open a bare connection to a server, and send these bytes."""
    with ExitStack() as opened:

        def connect(server, message):
            line = opened.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
            line.sendall(message)
            return line

        yield connect


@pytest.fixture(scope="session")
def hard_workflow():
    """The body of an instance that the planner cannot prove optimal, and so searches on."""
    return json.dumps(offloom.generate("workflow", 0).to_dict()).encode()


@pytest.fixture
def search(connect, hard_workflow):
    """Start a search that by default never ends, and give its connection."""

    def search(server, query=f"steps={10**15}"):
        return connect(server, request("POST", f"/v1/plan?{query}", hard_workflow))

    return search


@pytest.fixture
def reply():
    """The next response on a bare connection, with its JSON as `document`."""

    def reply(line):
        response = HTTPResponse(line)
        response.begin()
        is_json = response.headers.get_content_type() == "application/json"
        response.document = json.load(response) if is_json else None
        return response

    return reply
