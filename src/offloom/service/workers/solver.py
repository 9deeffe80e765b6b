"""What a worker does with a request, from parsing its body to writing the answer."""

import dataclasses
import logging
from typing import Any

from pydantic_core import to_json

from offloom import api, catalog
from offloom.core.errors import InputError, NoPlanError, prefix_errors, require_known, short_repr
from offloom.core.io.files import parse_json
from offloom.core.schema import Instance
from offloom.service.allowed_methods import AllowedMethods, find_allowed, read_options
from offloom.service.refusals import RefusalError, error_body
from offloom.service.workers.messages import Answer, WorkRequest

# Parsed, an empty object takes 25 times its text. Real instances spend more bytes on each.
_BYTES_A_CONTAINER = 16


@dataclasses.dataclass(frozen=True)
class Solver:
    """Answers requests for plans and checks, and turns every error into an HTTP status."""

    allowed: AllowedMethods
    max_body_bytes: int

    def answer(self, job: WorkRequest) -> Answer:
        try:
            document = self._parse(bytes(job.body))
            return self._plan(document, job) if job.action == "plan" else _check(document)
        except RefusalError as error:
            return Answer(error_body(error), error.status)
        except InputError as error:
            return Answer(error_body(error), 422)
        except NoPlanError as error:
            return Answer(error_body(error), 409)
        except MemoryError:
            advice = "split the instance, or raise the server's --max-memory-mib"
            message = f"needs more memory than one request may take; {advice}"
            return Answer(error_body(message), 413, retiring=True)
        except Exception:
            # The traceback names the server's files, so only the operator sees it.
            logging.getLogger(__name__).exception("A request failed.")
            message = "offloom failed on this request; see the server's log"
            return Answer(error_body(message), 500, retiring=True)

    def _parse(self, body: bytes) -> dict[str, Any]:
        most = self.max_body_bytes // _BYTES_A_CONTAINER
        if len(body) > most and body.count(b"{") + body.count(b"[") > most:
            raise RefusalError(
                413,
                f"holds more than the limit of {most:,} objects and lists; "
                "split it, or raise the server's --max-body-mib",
            )
        if not body:
            raise InputError("the body is empty; send JSON, as with curl --data-binary @FILE")
        return parse_json(body)

    def _plan(self, document: dict[str, Any], job: WorkRequest) -> Answer:
        # Every instance names its problem, so a bare one is never taken for a pair.
        if "problem" in document or not document.keys() & {"instance", "start"}:
            instance, start = api.load(document), None
        else:
            instance, start = _read_pair(document, "start", optional=True)
        name, method = find_allowed(self.allowed, instance.problem, job.method)
        options = read_options(method, job.options, start)
        plan = api.run_method(catalog.find(instance.problem), name, method, instance, options)
        missed = len(plan.missed_deadlines())
        return Answer(_written(plan.to_dict()), 200, instance.problem, name, missed)


def _read_pair(document: dict[str, Any], name: str, optional: bool = False) -> tuple[Instance, Any]:
    """The `instance` of a body, and the plan under `name`, which is not yet validated."""
    keys = ("instance", name)
    for key in keys[:1] if optional and document.get(name) is None else keys:
        if key not in document:
            raise InputError(f'{key}: is missing; send {{"instance": {{...}}, "{name}": {{...}}}}')
        # The API would take text for a path.
        if not isinstance(document[key], dict):
            raise InputError(
                f"{key}: {short_repr(document[key])} is not allowed; write an object, {{...}}"
            )
    for key in document:
        require_known(key, keys, "key")
    with prefix_errors("instance"):
        return api.load(document["instance"]), document.get(name)


def _check(document: dict[str, Any]) -> Answer:
    instance, plan = _read_pair(document, "plan")
    with prefix_errors("plan"):
        verdict = api.check(instance, plan)
    return Answer(_written({"ok": verdict.ok, "valid": verdict.valid, **vars(verdict)}), 200)


def _written(document: dict[str, Any]) -> bytes:
    return to_json(document, inf_nan_mode="null") + b"\n"
