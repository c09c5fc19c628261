"""Hand whole blocks to nodes, one at a time each. Each kind of node gets one campaign.

Dask's placement is not used: it would move a lost node's block to a node of another kind.
"""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from imread_benchmark.core.documents import parse_document
from imread_benchmark.core.progress import Progress
from imread_benchmark.fleet.assignment import Assignment, Result
from imread_benchmark.fleet.cluster.node import Kind, perform

_POLL_SECONDS = 0.5
_MOST_LOSSES = 3
"""A block that has lost this many nodes may be what kills them."""

Conditions = tuple[str, str, str]


@dataclass
class Node:
    address: str
    kind: Kind | None = None
    fault: str | None = None
    task: Any = None
    block: int | None = None

    def __str__(self) -> str:
        return f"{self.kind.host} ({self.address})" if self.kind else self.address


@dataclass
class Share:
    """One kind of node's campaign."""

    kind: Kind
    waiting: list[int]
    results: dict[int, Result] = field(default_factory=dict)
    losses: Counter[int] = field(default_factory=Counter)


@dataclass
class Dispatcher:
    client: Any
    assignment: Assignment
    blocks: int
    wait_seconds: float
    progress: Progress
    shares: dict[Conditions, Share] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    _nodes: dict[str, Node] = field(default_factory=dict)
    _first: list[Node] = field(default_factory=list)
    """Until each has said what it is, it may still be in a block of an interrupted call."""

    def run(self) -> None:
        """Until every share is done, or no node could do the rest for `wait_seconds`."""
        self.progress.stage("waiting for nodes")
        last_busy = time.monotonic()
        self._notice(set(self.client.nthreads()))
        self._first = list(self._nodes.values())
        while True:
            self._notice(set(self.client.nthreads()))
            for node in self._nodes.values():
                if node.task is not None and node.task.done():
                    self._collect(node)
            for node in self._nodes.values():
                if node.task is None and not node.fault:
                    self._employ(node)
            if any(node.task is not None for node in self._nodes.values()):
                last_busy = time.monotonic()
            elif self._is_over() or time.monotonic() - last_busy > self.wait_seconds:
                return
            time.sleep(_POLL_SECONDS)

    def _is_over(self) -> bool:
        """Nodes that were lost may be replaced. Where those here have failed, none will do."""
        if not self.shares:
            return bool(self._nodes)
        failed = {node.kind.conditions for node in self._nodes.values() if node.kind and node.fault}
        return all(not share.waiting or key in failed for key, share in self.shares.items())

    def _notice(self, present: set[str]) -> None:
        for address in sorted(present - self._nodes.keys()):
            self._nodes[address] = Node(address)
        for address in self._nodes.keys() - present:
            self._lose(self._nodes.pop(address))

    def _lose(self, node: Node) -> None:
        block = node.block
        if node.task is not None:
            node.task.cancel()  # or Dask would keep it for that address
        node.task = node.block = None
        if block is None or node.kind is None:
            return
        share = self.shares[node.kind.conditions]
        share.losses[block] += 1
        if share.losses[block] < _MOST_LOSSES:
            share.waiting.insert(0, block)
            self.progress.note(f"lost {node}; what is left of block {block} goes to another node")
        else:
            self._fail(f"block {block} was given up, after {_MOST_LOSSES} nodes were lost in it")

    def _employ(self, node: Node) -> None:
        if node.kind:
            is_early = any(other.task is not None and not other.kind for other in self._first)
            if is_early or not (waiting := self.shares[node.kind.conditions].waiting):
                return
            node.block = waiting.pop(0)
        assignment = self.assignment.model_copy(update={"block": node.block}).to_bytes()
        command = "work-on-node" if node.kind else "describe-node"
        node.task = self.client.submit(
            perform, command, assignment, workers=[node.address], pure=False
        )

    def _collect(self, node: Node) -> None:
        try:
            # With a timeout: a result that lay on a lost node would be waited for for ever.
            sound, text = node.task.result(timeout=60)
        except TimeoutError:
            self._lose(node)
            return
        except Exception as error:  # whatever the worker raised, such as a failure to import us
            if node.address not in self.client.nthreads():
                self._lose(node)
                return
            sound, text = False, f"{type(error).__name__}: {error}"
        block, node.task, node.block = node.block, None, None  # Dask now forgets the task
        if not sound:
            node.fault = text
            self._fail(f"{node} gets no more blocks: {text}")
            if node.kind and block is not None:
                self.shares[node.kind.conditions].waiting.insert(0, block)
        elif node.kind is None:
            self._admit(node, parse_document(Kind, text.encode(), node.address))
        elif block is not None:
            result = parse_document(Result, text.encode(), node.address)
            self.shares[node.kind.conditions].results[block] = result
            self.progress.advance()

    def _admit(self, node: Node, kind: Kind) -> None:
        node.kind = kind
        if kind.conditions in self.shares:
            return
        if first := next(iter(self.shares), None):
            names = ("platform", "environment", "version of imread-benchmark")
            unlike = [
                name for name, a, b in zip(names, first, kind.conditions, strict=True) if a != b
            ]
            self.progress.note(f"{node} has another {' and '.join(unlike)}, so it runs every block")
        self.shares[kind.conditions] = Share(kind, list(range(self.blocks)))
        left = sum(self.blocks - len(share.results) for share in self.shares.values())
        self.progress.stage(
            f"{left} blocks, for {len(self.shares)} kinds of node" if first else f"{left} blocks",
            left,
        )

    def _fail(self, text: str) -> None:
        self.faults.append(text)
        self.progress.note(f"warning: {text}")
