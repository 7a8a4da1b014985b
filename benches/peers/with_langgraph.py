"""Prints the gaps, in ms, between no-op LangGraph steps. Usage: FOLDER STEPS RUNS"""

import sys
import time
from itertools import pairwise
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


class Tally(TypedDict):
    steps: int


def main(folder: str, steps: int, runs: int) -> None:
    starts: list[float] = []

    def step(state: Tally) -> Tally:
        starts.append(time.perf_counter())
        return {"steps": state["steps"] + 1}

    builder = StateGraph(Tally)
    names = [f"step{number}" for number in range(steps)]
    for before, name in pairwise([START, *names]):
        builder.add_node(name, step)
        builder.add_edge(before, name)
    with SqliteSaver.from_conn_string(f"{folder}/langgraph.db") as saver:
        graph = builder.compile(checkpointer=saver)
        for run in range(runs):
            starts.clear()
            graph.invoke(
                Tally(steps=0),
                {"configurable": {"thread_id": f"{time.time()}-{run}"}},
                durability="sync",
            )
            print(*(1000 * (later - earlier) for earlier, later in pairwise(starts)))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
