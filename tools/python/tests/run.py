"""Runs the tests here, and prints one line "ok NAME" or "FAILED NAME" for each.

run.py [PATTERN]    (default: test_*.py)
"""

import sys
import unittest
from pathlib import Path


class Result(unittest.TestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self._earlier = {id(each) for each in self.errors + self.failures}

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        new = [each for each in self.errors + self.failures if id(each) not in self._earlier]
        for _, traceback in new:
            print(traceback)
        print("FAILED" if new else "ok", test.id(), flush=True)


def main() -> int:
    result = Result()
    result.buffer = True
    unittest.defaultTestLoader.discover(str(Path(__file__).parent), *sys.argv[1:]).run(result)
    return 0 if result.wasSuccessful() and result.testsRun > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
