"""A stand-in for DSH-Test-Plugin that plays the cases of `dsh_runs`, and writes as it would."""

import base64
import hashlib
import json
import re
import uuid
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from itertools import count

MARKER = "[已脱敏]"
RUN_ID = "run-2026-03-01T10-00-00-000Z-5eed"
STARTED = datetime(2026, 3, 1, 10, tzinfo=UTC)
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
SECRET_KEY = re.compile("password|passwd|authorization|cookie|token|secret|api[_-]?key", re.I)


def dumps(value, indent=None):
    """JSON as JavaScript writes it."""
    separators = (",", ": " if indent else ":")
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)
    return text.encode(errors="backslashreplace")


def fingerprint(data):
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def _masked(value, secrets=()):
    if isinstance(value, str):
        if "=" in value or "Bearer" in value:
            value = re.sub(r"Bearer\s+[\w.~-]+", f"Bearer {MARKER}", value)
            value = re.sub(r"(?<=[?&]token=)[^\s&#]+", MARKER, value)
        for secret in secrets:
            value = value.replace(secret, MARKER)
        return value
    if isinstance(value, list):
        return [_masked(item, secrets) for item in value]
    if isinstance(value, dict):
        if value.get("type") == "image":
            return {"type": "image", "data": "[二进制图像另存证据附件]"}
        return {
            key: MARKER if SECRET_KEY.fullmatch(key) else _masked(item, secrets)
            for key, item in value.items()
            if key != "script"
        }
    return value


def _secrets_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, str) and item and SECRET_KEY.fullmatch(str(key)):
            yield item
        elif isinstance(item, dict | list) and key != "script":
            yield from _secrets_in(item)


def _at(value, path):
    for key in path.split(".") if path else ():
        if isinstance(value, list):
            value = {"length": len(value), **{str(n): item for n, item in enumerate(value)}}
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _reply(value):
    return {"value": value, "isError": False, "content": [_text(dumps(value, 2).decode())]}


def _text(text):
    return {"type": "text", "text": text}


class Killed(Exception):
    pass


class _Sealed(Exception):
    pass


class Plugin:
    def __init__(self, folder, cases, closing, format, killed_after, planning, video):
        """`closing` is the step that is added to the cleanup of a case with a browser."""
        self.folder, self.format, self.writes_left, self.video = folder, format, killed_after, video
        self.cases, self.seq, self.ticks, self.stopped = deepcopy(cases), 0, count(), False
        self.closing, self.checkpoints = closing, []
        plan = {"schema_version": "1", "name": "Shop", "cases": self.cases, "planning": planning}
        self.secrets = list(_secrets_in(plan))
        self.state = {
            "schema_version": "1", "suite_run_id": RUN_ID, "name": "Shop", "created_at": self.now(),
            "lifecycle": "RUNNING", "plan": plan, "instances": [], "evidence": [],
            "incomplete": False, "resource_quarantined": False,
            "manifest": {"actual_operations_schema": "1"} if format == 2 else {},
        }  # fmt: skip
        (folder / "evidence").mkdir(parents=True)

    def now(self):
        moment = STARTED + timedelta(milliseconds=next(self.ticks))
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def new_id(self):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, self.now()))

    def write(self, name, data, mode="wb"):
        if self.writes_left is not None:
            if not self.writes_left:
                raise Killed
            self.writes_left -= 1
        (self.folder / name).parent.mkdir(exist_ok=True)
        with (self.folder / name).open(mode) as file:
            file.write(data)

    def event(self, type, payload, binding=None):
        event = {
            "schema_version": str(self.format), "seq": self.seq, "event_id": self.new_id(),
            "timestamp": self.now(), "type": type, "binding": binding or {"suite_run_id": RUN_ID},
            "payload": _masked(payload, self.secrets),
        }  # fmt: skip
        self.write("events.jsonl", dumps(event) + b"\n", "ab")
        self.seq += 1

    def save(self):
        if self.format == 1:
            self.event("state_saved", self.state)
            if self.writes_left is None and self.state["lifecycle"] != "FINISHED":
                return  # Nobody would see this results.json, and writing it is slow.
        data = dumps(_masked(self.state, self.secrets), 2) + b"\n"
        if self.format == 2:
            self.checkpoints.append(name := f"checkpoints/state-{self.seq}.json")
            self.write(name, data)
            commit = {"relative_path": name, "through_seq": self.seq - 1, **fingerprint(data)}
            self.event("state_checkpoint", commit)
        self.write("results.json", data)
        while len(self.checkpoints) > 2:
            (self.folder / self.checkpoints.pop(0)).unlink()

    def evidence(self, data, extension, media_type):
        self.write(path := f"evidence/{self.new_id()}.{extension}", data)
        listed = {"evidence_id": self.new_id(), "relative_path": path, "media_type": media_type}
        listed |= {"sha256": fingerprint(data)["sha256"], "redacted": extension == "json"}
        self.state["evidence"].append(listed)
        return listed

    def run(self):
        rows = [(case, row) for case in self.cases for row in case["datasets"]]
        self.state["instances"] = [self.new_instance(case, row) for case, row in rows]
        self.write("plan.json", dumps(_masked(self.state["plan"], self.secrets), 2))
        self.save()
        with suppress(_Sealed):
            for (case, _), instance in zip(rows, self.state["instances"], strict=True):
                self.run_instance(case, instance)
        self.save()
        for instance in self.state["instances"]:
            instance |= {"cancelled": self.stopped, "incomplete": self.state["incomplete"]}
            instance |= {"status": _status(instance), "lifecycle": "FINISHED"}
        self.state |= {"lifecycle": "FINISHED", "finished_at": self.now()}
        self.save()
        self.event("native_session_event", {"session_id": "session", "type": "turn/end"})

    def new_instance(self, case, row):
        steps = deepcopy(case["steps"])
        required = [s["step_id"] for s in steps if s["required"] and "assertion" in s]
        for step in steps:
            required += [
                f"{step['step_id']}_check_{n + 1}" for n in range(len(step.get("checks", ())))
            ]
        flags = ("cancelled", "blocked", "integrity_error", "incomplete", "resource_quarantined")
        return {
            "case_run_id": f"{case['case_id']}--{row['data_id']}", "case_id": case["case_id"],
            "data_id": row["data_id"], "name": case["name"], "data": row, "status": "PENDING",
            "lifecycle": "CREATED", "steps": [], "issues": [], "applied_revisions": [0],
            "effective_required_assertion_ids": required, "effective_steps": steps, "resources": {},
            "unsettled_call_ids": [], "session_id": "session", "cleanup_session_id": "session",
            **dict.fromkeys(flags, False),
        }  # fmt: skip

    def run_instance(self, case, instance):
        self.instance = instance
        instance |= {"status": "RUNNING", "lifecycle": "RUNNING"}
        browser = any("values" in step["script"] for step in case["steps"])
        if case["script"]:
            self.revise(case["script"])
        for phase, steps in (
            ("setup", case["preconditions"]),
            ("test", instance["effective_steps"]),
            ("cleanup", case["cleanup"] + [self.closing] * browser),
        ):
            for step in steps:
                self.run_step(step, phase)
        if browser and self.video:
            self.record_video()

    def revise(self, added):
        instance = self.instance
        number = 1 + max(max(other["applied_revisions"]) for other in self.state["instances"])
        revision = {"revision": number, "added_steps": added, "post_hoc": True}
        self.event("plan_revised", {**revision, "target_instance_ids": [instance["case_run_id"]]})
        self.event("revision_applied", {"revision": number, "case_run_id": instance["case_run_id"]})
        instance["effective_steps"] += added
        instance["effective_required_assertion_ids"] += [step["step_id"] for step in added]
        instance["applied_revisions"].append(number)
        self.save()

    def record_video(self):
        recording = {"case_run_id": self.instance["case_run_id"], "status": self.video}
        finished = {"recording": recording}
        if self.video != "FAILED":
            finished["evidence"] = self.evidence(b"\0\0\0\x08ftyp", "mp4", "video/mp4")
            recording |= {"evidence_id": finished["evidence"]["evidence_id"], "duration_ms": 1500}
            recording["first_frame_at"] = self.state["created_at"]
        self.state.setdefault("recordings", []).append(recording)
        self.event("recording_finished", finished)
        self.save()

    def run_step(self, step, phase):
        instance = self.instance
        troubled = any(s["required"] and s["status"] not in _DONE for s in instance["steps"])
        self.binding = {"suite_run_id": RUN_ID, "case_run_id": instance["case_run_id"]}
        self.binding |= {"phase": phase, "step_id": step["step_id"], "attempt_id": "1"}
        self.result = {key: step[key] for key in ("step_id", "description", "required")}
        self.result |= {"phase": phase, "status": "RUNNING", "started_at": self.now()}
        self.result |= {"calls": [], "observations": [], "cleanup_applicable": phase == "cleanup"}
        instance["steps"].append(self.result)
        self.event("step_started", {"step": step}, self.binding)
        if phase != "cleanup" and (self.stopped or troubled):
            instance["blocked"] = not self.stopped
            self.finish_step("SKIPPED" if self.stopped else "BLOCKED")
        elif "assertion" in step:
            if "action" in step:
                self.request(step["script"], step["action"]["capture"]["response"])
            self.finish_step(self.evaluate(step))
        else:
            self.save()
            self.act(step)

    def finish_step(self, status):
        self.result |= {"status": status, "finished_at": self.now()}
        self.event("step_finished", self.result, self.binding)

    def act(self, step):
        script = step["script"]
        if step["kind"] == "intent":
            step |= {"kind": "action", "action": script["action"]}
            self.event("step_defined", {"step": step}, self.binding)
        captures = step["action"]["capture"]
        self.result["capture_attempts"] = [attempt := {"capture": captures}]
        self.event("capture_configured", attempt, self.binding)
        self.save()
        if script.get("end") == "error":
            attempt["error"] = 'The read failed: [{"text":"{\\"token\\":\\"quoted-secret\\"}"}]'
            self.finish_step("ERROR")
            return
        if "body" in script:
            self.request(script, captures["response"])
        elif "values" in script:
            self.read_page(script)
        else:
            call = self.call("mcp__playwright__browser_close", {}, _reply({}))
            self.observe(call, "playwright-close-v1", {"released": ("isError=false", True)})
        self.save()
        if script.get("end") == "stop":
            self.stopped = True
            self.finish_step("CANCELLED")
            return
        self.bind_checks(step)
        closing = self.start_call("test_finish_step", {})
        self.finish_step("SUCCEEDED")
        self.save()
        self.finish_call(closing, _reply({"next": "go on"}))
        self.save()

    def bind_checks(self, step):
        steps = self.instance["effective_steps"]
        for index, bound in enumerate(step["script"].get("bindings", ())):
            steps.insert(steps.index(step) + 1 + index, bound)
            self.event("check_bound", {"step": bound, "check_index": index}, self.binding)
            self.save()

    def request(self, script, capture):
        value = {"status": 200, "body": script["body"]}
        reply = None if script["end"] == "timeout" else _reply(value)
        call = self.call(script["tool"], {"url": capture["url"]}, reply, "Send the request")
        field = capture["field"]
        self.observe(call, script["adapter"], {"response": (field, _at(value, field))})

    def read_page(self, script):
        self.call("mcp__playwright__browser_click", {"ref": "e7"}, _reply({}), "Click Add to cart")
        text = dumps(
            {"values": script["values"], "url": script["url"], "title": "Cart"}, 2
        ).decode()
        text = f"```json\n{text}\n```" if script["fenced"] else text
        content = [_text(f"### Result\n{text}\n### Page\n- Cart")]
        reply = {"value": {"content": content}, "isError": False, "content": content}
        call = self.call("mcp__playwright__browser_evaluate", {}, reply)
        outputs = {name: (f"values.{name}", value) for name, value in script["values"].items()}
        self.observe(call, "playwright-dom-v1", outputs)
        screenshot = self.evidence(PNG, "png", "image/png")
        for observation in self.result["observations"]:
            observation["evidence_refs"].append(screenshot["evidence_id"])

    def start_call(self, name, args):
        call = {"call_id": self.new_id(), "binding": self.binding, "name": name}
        call |= {"args_redacted": args, "started_at": self.now()}
        self.result["calls"].append(call)
        self.event("tool_bound", call, self.binding)
        return call

    def finish_call(self, call, reply):
        call |= {"finished_at": self.now(), "isError": False, "result": reply}
        self.event("tool_finished", call, self.binding)

    def call(self, name, args, reply, description=None):
        call = self.start_call(name, args)
        operation = {"operation_id": self.new_id(), "description": description}
        operation |= {"tool_call_id": call["call_id"], "created_at": self.now()}

        def advance(event, state):
            if description and self.format == 2:
                self.result["actual_operations"] = [operation]
                operation["state"] = state
                self.event(f"operation_{event}", operation, self.binding)
            self.save()

        advance("registered", "REGISTERED")
        advance("dispatched", "DISPATCHED")
        if reply is None:
            self.event("step_timeout", {}, self.binding)
            self.finish_step("ERROR")
            operation |= {"state": "UNKNOWN", "reason": "Sealed in flight"}
            self.state |= {"incomplete": True, "resource_quarantined": True}
            self.state["manifest"]["stop_reason"] = "The step timed out"
            raise _Sealed
        self.finish_call(call, reply)
        operation["finished_at"] = self.now()
        advance("finished", "SUCCEEDED")
        return call

    def observe(self, call, adapter, outputs):
        stored = dumps(_masked(call["result"], self.secrets), 2)
        listed = self.evidence(stored, "json", "application/json")
        for name, (field, value) in outputs.items():
            observation = {
                "observation_id": self.new_id(), "binding": self.binding,
                "producer": {"call_id": call["call_id"], "adapter": adapter, "field": field},
                "context_id": "session", "output_name": name, "value": _masked(value),
                "evidence_refs": [listed["evidence_id"]], "observed_at": self.now(),
            }  # fmt: skip
            self.event("observation_bound", observation, self.binding)
            self.result["observations"].append(observation)

    def operand(self, ref, side, operands):
        step, output, path = [*ref.split(".", 2), ""][:3]
        for observation in (o for s in self.instance["steps"] for o in s["observations"]):
            if (observation["binding"]["step_id"], observation["output_name"]) == (step, output):
                operands[f"{side}_observation_id"] = observation["observation_id"]
                return _at(observation["value"], path)
        return None

    def evaluate(self, step):
        rule = step["assertion"]
        operands = {"actual_path": rule["observation_ref"]}
        actual = self.operand(rule["observation_ref"], "actual", operands)
        expected = rule.get("literal")
        if path := rule.get("expected_ref"):
            expected, operands["expected_path"] = _at(self.instance, path), path
        elif path := rule.get("expected_observation_ref"):
            expected, operands["expected_path"] = self.operand(path, "expected", operands), path
        verdict = step["script"]["verdict"] or ("PASS" if actual == expected else "FAIL")
        self.result["assertion"] = {
            "assertion_id": step["step_id"], "status": verdict, "operator": rule["operator"],
            "expected": expected, "actual": actual, "reason": "Compared",
            "operand_snapshot": operands, "plan_revision": self.instance["applied_revisions"][-1],
        }  # fmt: skip
        self.event("assertion_evaluated", self.result["assertion"], self.binding)
        return verdict


_DONE = ("SUCCEEDED", "PASS")


def _status(instance):
    required = [step for step in instance["steps"] if step["required"]]
    statuses = {step["status"] for step in required}
    conditions = {
        "ERROR": instance["incomplete"] or "ERROR" in statuses,
        "FAIL": any((step["phase"], step["status"]) == ("test", "FAIL") for step in required),
        "CANCELLED": instance["cancelled"],
        "BLOCKED": instance["blocked"],
        "INCONCLUSIVE": "PASS" not in statuses or not statuses.issubset(_DONE),
    }
    return next((status for status, holds in conditions.items() if holds), "PASS")
