"""Facts about transfers, and about the code and the assumptions behind them."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from flowx_rules.common.source_position import SourcePosition
from flowx_rules.datalog import Row
from flowx_rules.facts.provider import FactProvider
from flowx_rules.interpreter import Trace

_NO_POSITION = SourcePosition("")


class _TransferKey(NamedTuple):
    """A transfer in terms of location ids, so that transfers that differ only in the origins of slots are equal."""

    pipeline: str
    activity: str
    position: SourcePosition
    written_id: str
    read_ids: tuple[str, ...]


class TransferFacts(FactProvider):
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    @cached_property
    def _transfers(self) -> dict[str, _TransferKey]:
        """The transfers by id: `pipeline/activity#number`, numbered in sorted order."""
        keys = {
            _TransferKey(
                transfer.pipeline,
                transfer.activity,
                transfer.position or _NO_POSITION,
                transfer.write.id if transfer.write else "",
                tuple(sorted({location.id for location in transfer.reads})),
            )
            for transfer in self._trace.transfers
        }
        counts: Counter[str] = Counter()
        transfers = {}
        for key in sorted(keys):
            label = f"{key.pipeline}/{key.activity}"
            counts[label] += 1
            transfers[f"{label}#{counts[label]}"] = key
        return transfers

    def iter_transfer(self) -> Iterator[Row]:
        return ((transfer_id, key.pipeline, key.activity) for transfer_id, key in self._transfers.items())

    def iter_transfer_read(self) -> Iterator[Row]:
        return ((transfer_id, read_id) for transfer_id, key in self._transfers.items() for read_id in key.read_ids)

    def iter_transfer_write(self) -> Iterator[Row]:
        return ((transfer_id, key.written_id) for transfer_id, key in self._transfers.items() if key.written_id)

    def iter_transfer_position(self) -> Iterator[Row]:
        for transfer_id, key in self._transfers.items():
            if key.position.file:
                yield transfer_id, key.position.file, key.position.cell, key.position.line

    def iter_access_file(self) -> Iterator[Row]:
        return ((access.location.id, position.file) for access, position in self._trace.access_positions.items())

    def iter_code_reference(self) -> Iterator[Row]:
        return ((code.pipeline, code.activity, code.kind, code.name, code.file or "") for code in self._trace.code)

    def iter_attached_file(self) -> Iterator[Row]:
        return ((code.file, code.store_id) for code in self._trace.code if code.file and code.store_id)

    def iter_assumption(self) -> Iterator[Row]:
        return map(tuple, self._trace.assumptions)
