import pytest

from tests.contract.cases import FunctionCase, ModelCase, collect


def pytest_generate_tests(metafunc):
    """`case` is each estimator, `job` each function, and `either` each of both."""
    kinds = {"case": ModelCase, "job": FunctionCase, "either": (ModelCase, FunctionCase)}
    name = metafunc.function.__name__
    for argument, kind in kinds.items():
        if argument in metafunc.fixturenames:
            applies = getattr(metafunc.function, "applies", lambda case: True)
            cases = [
                pytest.param(case, marks=pytest.mark.skip(reason=case.exempt[name]))
                if name in case.exempt
                else case
                for case in filter(applies, collect(kind))
            ]
            metafunc.parametrize(argument, cases, ids=str)
