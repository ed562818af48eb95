import asyncio
import threading

import anyio
import pytest

import ledger_core as ledger
from tests.core.helpers import Disk, the_step

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


async def test_tasks_record_together_and_every_wait_for_the_disk_leaves_the_loop(tmp_path):
    disk, syncing = Disk(), set()
    disk.before = lambda call: call[0].startswith("sync") and syncing.add(threading.get_ident())

    async def one(number):
        async with run.case(f"Case {number}") as case, case.step("Step") as step:
            async with step.operation("Act"):
                await anyio.lowlevel.checkpoint()
            step.check("It is itself", number, "eq", number)

    async with ledger.record(tmp_path, disk=disk) as run, anyio.create_task_group() as tasks:
        for number in range(10):
            tasks.start_soon(one, number)

    result = await ledger.rebuild(run.directory, head=run.head)
    assert (result.passed, len(result.instances)) == (True, 10)
    assert syncing and threading.get_ident() not in syncing


@pytest.mark.parametrize(("changes_state", "status"), [(True, "ERROR"), (False, "CANCELLED")])
async def test_a_cancelled_action_is_unknown_and_the_run_is_sealed(tmp_path, changes_state, status):
    with anyio.CancelScope() as scope:
        async with (
            ledger.record(tmp_path) as run,
            run.case("Case") as case,
            case.step("Step") as step,
            step.operation("Wait", changes_state=changes_state),
        ):
            scope.cancel()
            await anyio.sleep_forever()

    assert scope.cancelled_caught
    assert (ledger.verify(run.directory).integrity, case.status) == ("verified", status)
    assert the_step(run.directory).operations[0].outcome == "UNKNOWN"


async def test_an_action_cancelled_before_its_intent_is_durable_never_runs(tmp_path):
    acted = False
    async with ledger.record(tmp_path) as run, run.case("Case") as case, case.step("Step") as step:
        with anyio.CancelScope() as scope:
            scope.cancel()
            async with step.operation("Pay"):
                acted = True

    assert not acted
    assert the_step(run.directory).operations[0].outcome == "NOT_DISPATCHED"


async def test_a_run_cancelled_as_it_opens_is_sealed(tmp_path):
    run = ledger.record(tmp_path)
    with anyio.CancelScope() as scope:
        scope.cancel()
        async with run:
            pytest.fail("The body ran.")

    assert (ledger.verify(run.directory).integrity, run.status) == ("verified", "ERROR")


@pytest.mark.parametrize("sync", range(1, 8))
def test_asyncio_s_own_cancel_during_any_sync_still_leaves_a_sealed_run(tmp_path, sync):
    disk = Disk()
    run = ledger.record(tmp_path, disk=disk)

    async def record():
        task, loop, sent = asyncio.current_task(), asyncio.get_running_loop(), threading.Event()

        def cancel(call):
            if call == ("sync", "events.jsonl") and disk.calls.count(call) == sync:
                loop.call_soon_threadsafe(lambda: (task.cancel(), sent.set()))
                sent.wait()

        disk.before = cancel
        async with run, run.case("Case") as case, case.step("Step") as step, step.operation("Act"):
            pass

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(record())

    assert ledger.verify(run.directory).integrity == "verified"


async def test_a_cancelled_rebuild_returns_without_waiting_for_its_thread(run):
    started, released = threading.Event(), threading.Event()

    def held_up(reached):
        started.set()
        released.wait()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: ledger.rebuild(run, progress=held_up))
        await anyio.to_thread.run_sync(started.wait)
        tasks.cancel_scope.cancel()

    assert tasks.cancel_scope.cancel_called and not released.is_set()
    released.set()
