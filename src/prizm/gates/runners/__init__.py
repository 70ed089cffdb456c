"""What Prizm knows about test runners."""

import re

from prizm.text import printable

RAN = (
    r"^=*\s*(\d+ \w+, )*[1-9]\d* (passed|failed)\b.* in [\d.]+s|^Ran [1-9]\d* tests? in"
    r"|^\s*Tests:?\s.*[1-9]\d* (passed|failed)|^[#ℹ] (pass|fail) [1-9]|^ok\s+\S+\s+\S+$"
    r"|^test result: \w+\. [1-9]"
)
EMPTY = (
    r"no tests ran in|^Ran 0 tests in|^No tests? (files )?found|^[#ℹ] pass 0|\[no test files\]"
    r"|^test result: ok\. 0 passed|^=*\s*\d+ skipped in"
)


def no_tests_ran(exit_code: int, output: str) -> bool:
    output = printable(output)
    return bool(re.search(EMPTY, output, re.M)) and not re.search(RAN, output, re.M)
