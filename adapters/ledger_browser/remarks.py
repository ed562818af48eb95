"""What went wrong in the page besides, to be shown next to the verdicts."""

from collections import Counter
from typing import Final

from ledger_core.model.detail import Remark
from ledger_core.model.events import RemarkKind
from ledger_core.model.values import shortened

_MOST_OF_A_KIND: Final = 50
_LONGEST: Final = 2000


class Remarks:
    def __init__(self) -> None:
        self._kept: dict[RemarkKind, Counter[str]] = {}

    def add(self, kind: RemarkKind, text: str) -> None:
        texts, text = self._kept.setdefault(kind, Counter()), shortened(text, _LONGEST)
        if text not in texts and len(texts) >= _MOST_OF_A_KIND:
            text = "Others of this kind"
        texts[text] += 1

    def take(self) -> list[Remark]:
        kept, self._kept = self._kept, {}
        return [
            Remark(kind, text if times == 1 else f"{text} ({times} times)")
            for kind, texts in kept.items()
            for text, times in texts.items()
        ]
