"""The text output of `lint`."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from flowx_rules.analyzers.lint import SEVERITIES, Finding, format_subject
from flowx_rules.common.formatting import format_count, format_remainder
from flowx_rules.reports.text.view import View

_MAX_FINDINGS_PER_CHECK = 5


class LintView(View[list[Finding]]):
    def _format_result(self, result: list[Finding]) -> Iterator[str]:
        for (severity, check_id, title), group in groupby(result, key=itemgetter("severity", "id", "title")):
            findings = list(group)
            heading = f"{severity} {check_id} ({len(findings):,})"
            yield heading if title == check_id else f"{heading}: {title}"
            shown, omitted_count = self._truncate_items(findings, _MAX_FINDINGS_PER_CHECK)
            for finding in shown:
                yield f"  {format_subject(finding)}: {finding['message']}"
            if omitted_count:
                yield f"  {format_remainder(omitted_count)}"
            yield ""
        counts = Counter(finding["severity"] for finding in result)
        totals = [format_count(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
        yield f"{', '.join(totals)}." if totals else "No findings."
