"""Prints the gaps, in ms, between no-op Temporal activities. Usage: FOLDER STEPS RUNS"""

import asyncio
import shutil
import sys
import time
from datetime import timedelta
from itertools import pairwise

from temporalio import activity, workflow
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

# Without these the development server adds a flat 100 ms to each step.
TUNING = [
    "--sqlite-pragma=journal_mode=WAL",
    "--dynamic-config-value=history.transferProcessorMaxPollRPS=10000",
]


@activity.defn
async def step() -> float:
    return time.perf_counter()


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, steps: int) -> list[float]:
        limit = timedelta(minutes=1)
        return [
            await workflow.execute_activity(step, start_to_close_timeout=limit)
            for _ in range(steps)
        ]


async def main(folder: str, steps: int, runs: int) -> None:
    program = shutil.which("temporal")
    if program is None:
        sys.exit("the temporal program is not on the PATH")
    server = await WorkflowEnvironment.start_local(
        dev_server_existing_path=program,
        dev_server_database_filename=f"{folder}/temporal.db",
        dev_server_extra_args=TUNING,
    )
    worker = Worker(
        server.client,
        task_queue="bench",
        workflows=[Chain],
        activities=[step],
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    async with server, worker:
        for run in range(runs):
            starts = await server.client.execute_workflow(
                Chain.run, steps, id=f"run-{run}", task_queue="bench"
            )
            print(*(1000 * (later - earlier) for earlier, later in pairwise(starts)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
