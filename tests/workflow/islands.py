"""A cut network on which the obvious pick strands a task."""


def islands(bridgeable=True):
    """Task a is quick on west and slow on east, and its child can run on east alone."""
    first = {"west": 1, "east": 50} if bridgeable else {"west": 1}
    tasks = [
        {"id": "a", "runtime_s": first, "output_bits": 1},
        {"id": "b", "runtime_s": {"east": 1}},
    ]
    return {
        "problem": "workflow",
        "nodes": [{"id": "west"}, {"id": "east"}],
        "workflows": [{"id": "w", "tasks": tasks, "dependencies": [{"from": "a", "to": "b"}]}],
    }
