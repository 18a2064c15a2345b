import asyncio
import threading

from animateanything_core.live.worker import MAX_JOBS, Worker


def wanted():
    return True


async def collect(messages):
    return [message async for message in messages]


def test_a_slow_step_leaves_the_event_loop_free():
    loop_ran = threading.Event()

    def job():
        yield loop_ran.wait(30)

    async def main():
        asyncio.get_running_loop().call_soon(loop_ran.set)
        return await collect(Worker().run("editor", job(), wanted))

    assert asyncio.run(main()) == [True]


def test_an_editors_newer_job_ends_its_older_one_and_no_other():
    async def main():
        worker, stale_steps = Worker(), iter(range(5))
        stale = worker.run("editor", stale_steps, wanted)
        other = worker.run("other", iter(range(3)), wanted)
        assert (await anext(stale), await anext(other)) == (0, 0)
        assert await collect(worker.run("editor", iter("ab"), wanted)) == ["a", "b"]
        assert (await collect(stale), await collect(other)) == ([], [1, 2])
        assert next(stale_steps) == 1

    asyncio.run(main())


def test_a_job_whose_listener_has_gone_is_not_begun():
    steps = iter(range(5))
    assert asyncio.run(collect(Worker().run("editor", steps, lambda: False))) == []
    assert next(steps) == 0


def test_too_many_jobs_end_the_oldest():
    async def main():
        worker = Worker()
        jobs = [worker.run(str(owner), iter("ab"), wanted) for owner in range(MAX_JOBS + 1)]
        for job in jobs:
            await anext(job)
        return [await collect(job) for job in jobs]

    assert asyncio.run(main()) == [[]] + [["b"]] * MAX_JOBS
